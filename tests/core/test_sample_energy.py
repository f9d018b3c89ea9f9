from dataclasses import replace
from pathlib import Path

import pytest

from cellbench.config.arguments import ConfigArguments
from cellbench.core.metrics import Missing
from cellbench.plan.request import load_matrix
from cellbench.storage.store import Store
from support.records import make_record


def read_back(samples, energy=120.0):
    record = make_record(batch=4, readings={"energy": energy}, samples=samples)
    work = {**record.spec.work, "recipe": {"warmup": 2, "timed": 3}}
    store = Store(Path("results"))
    store.add(replace(record, spec=replace(record.spec, work=work)))
    return store.read(record.cell).metrics["energy_per_sample"]


@pytest.mark.parametrize(
    ("samples", "count"),
    [
        ({"batch_seconds": [1] * 5}, 5 * 4),
        ({"wall_seconds": [1] * 5, "steps_per_sample": 6}, 5 * 6 * 4),
        ({"wall_seconds": [1] * 5, "donated_arguments": []}, 5 * 4),
        ({"epoch_seconds": [1] * 3, "samples_per_epoch": 8}, 3 * 8),
        ({"printed": {"samples": "11"}}, 3 * 8),  # two whole batches
    ],
)
def test_the_energy_is_shared_among_the_samples_of_the_window(samples, count):
    assert read_back(samples) == {"value": 120 / count, "unit": "J/sample"}


@pytest.mark.parametrize(
    ("samples", "energy", "why"),
    [
        ({"batch_seconds": [1]}, Missing("no counter"), "no counter"),
        ({"wall_seconds": [1], "donated_arguments": [0]}, 120, "untimed copies"),
        ({"printed": {}}, 120, "printed no count"),
        ({"printed": {"samples": "many"}}, 120, "printed no count"),
        ({"printed": {"samples": "3"}}, 120, "how many samples"),
    ],
)
def test_it_is_missing_with_its_reason_where_energy_or_the_count_is(samples, energy, why):
    reading = read_back(samples, energy)
    assert reading["value"] is None and why in reading["missing"]


@pytest.mark.parametrize("key", ["energy", "energy_per_sample"])
def test_a_tolerance_for_energy_is_one_for_each_sample(key):
    entry = f"family: rgb, baseline: pillow_cpu, candidate: kornia_cpu, tolerance: {{{key}: 0.1}}"
    matrix = load_matrix(ConfigArguments((), ("device=cpu", f"compare=[{{{entry}}}]")))
    assert matrix.pairing.plans[0].tolerances == {"energy_per_sample": 0.1}
