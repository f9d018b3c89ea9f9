import argparse
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.storage.mirror import push
from cellbench.storage.store import Store
from cellbench.suites.hlo.baseline_edit import update_file
from cellbench.suites.hlo.baselines import read_baselines, stray_keys
from cellbench.suites.hlo.benchmark import Benchmark
from cellbench.suites.hlo.commands import add_commands, baseline
from cellbench.suites.hlo.flags import Flags
from cellbench.suites.hlo.judging import judge_benchmark
from cellbench.suites.hlo.limits import Baseline, Limit
from cellbench.suites.hlo.proposal import noise_reach, propose
from support.records import make_record

FLOW = """# Heading.
{
  "a_x86_1h1d_presubmit": {  # id
    "WALL_TIME": {
      "baseline_ms": 1000, # ms
      "threshold": 0.30 # at most
    },
    "PEAK_GPU_MEMORY" : {"baseline_gb": 2, "threshold": 0.1}  # last
  }
}
"""
BLOCK = """# Heading.
a_x86_1h1d_presubmit:  # id
  wall_time:
    baseline_ms: 1e3 # ms
    threshold: 30% # at most
  PEAK_GPU_MEMORY: {baseline_gb: 2, threshold: 0.1,}  # last"""
ID = "a_x86_1h1d_presubmit"
ENTRIES = {ID: {"WALL_TIME": Baseline(1000, 0.3), "PEAK_GPU_MEMORY": Baseline(2, 0.1)}}
FORMS = [
    FLOW,
    BLOCK,
    "\ufeff" + FLOW.replace("\n", "\r\n").replace("  ", "\t").replace("1}", "1,},"),
    BLOCK.replace("  ", "\t").replace("Heading", "Überschrift"),
]
FILE = Path("b.yml")


def read(text):
    FILE.write_bytes(text.encode())
    return read_baselines(FILE)


def cells(*wall_ms, memory_mib=None):
    def reading(value):
        return {"value": value, **({"missing": "no GPU"} if value is None else {})}

    others = {"peak_gpu_memory": reading(memory_mib), "cpu_time": reading(5)}
    return [replace(make_record(), metrics={"wall_time": reading(ms), **others}) for ms in wall_ms]


@pytest.mark.parametrize("text", FORMS, ids=range(4))
def test_an_update_changes_its_figures_and_keeps_every_comment(text):
    assert read(text).entries == ENTRIES
    changed = {"WALL_TIME": Baseline(1.5e-05, 0.3), "CPU_TIME": Baseline(7.5, 0.3)}
    new = {"new_x86_1h1d_manual": {"CPU_TIME": Baseline(2.0, 0.3)}}
    update_file(FILE, {ID: changed, **new})
    assert read_baselines(FILE).entries == {ID: ENTRIES[ID] | changed, **new}
    after = FILE.read_bytes().decode()
    assert re.findall("#[^\r\n]*", after) == re.findall("#[^\r\n]*", text)
    assert (after[0], "\r\n" in after) == (text[0], "\r\n" in text)


@pytest.mark.parametrize("text", ["", "# Only a comment", "{}", f"{ID}:\n", f"{ID}: {{}}"])
def test_an_empty_file_or_entry_is_filled(text):
    read(text)
    update_file(FILE, ENTRIES)
    assert read_baselines(FILE).entries == ENTRIES


def test_an_edit_that_would_reach_another_entry_is_refused():
    read(text := "a: &same {WALL_TIME: {baseline_ms: 1, threshold: 0.3}}\nb: *same\n")
    with pytest.raises(BadInput, match="unchanged"):
        update_file(FILE, {"a": {"WALL_TIME": Baseline(2, 0.3)}})
    assert FILE.read_text() == text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FLOW.replace("0.30", "30"), "line 6, column 7: .*for 30% write 0.3 or 30%"),
        (
            FLOW.replace("PEAK_GPU_MEMORY", "WALL_TIME"),
            "line 8, column 5: duplicate key 'WALL_TIME'",
        ),
        (FLOW.replace("baseline_gb", "baseline_ms"), "as baseline_gb alone"),
        (FLOW.replace("1000", "nan"), "line 5, column 7: "),
        (FLOW.replace("WALL_TIME", "WALTIME"), "Did you mean WALL_TIME"),
        ("[1]", "is no mapping"),
    ],
    ids=range(6),
)
def test_a_mistake_is_named_and_never_passes(text, message):
    with pytest.raises(BadInput, match=message):
        read(text)


@pytest.mark.parametrize(
    ("workflow", "records", "outcomes"),
    [
        ("presubmit", cells(1, 1300, 9999, memory_mib=2250), ["unconfirmed", "passed", "passed"]),
        (
            "presubmit",
            cells(1, 1301, 1301, memory_mib=2260),
            ["unconfirmed", "regression", "regression"],
        ),
        ("presubmit", cells(1), ["unconfirmed", "passed", "unconfirmed"]),
        ("scheduled", cells(1), ["new"]),
    ],
)
def test_the_median_is_held_against_every_baseline(workflow, records, outcomes):
    benchmark = Benchmark("a", "", "", "CPU_X86", 1, 1, workflow, ("CPU_TIME",), Flags(), (), "")
    assert [check.outcome for check in judge_benchmark(benchmark, records, read(FLOW))] == outcomes


def test_a_stray_key_is_named_with_the_nearest_config_id():
    [why] = stray_keys(read(FLOW), ["z_l4_1h1d_manual", "a.hlo_x86_1h1d_presubmit"]).values()
    assert why.endswith("The nearest config_id is a.hlo_x86_1h1d_presubmit.")


def test_only_enough_close_cells_are_steady():
    steady = propose(cells(99, 100, 100, 101, 102), Limit("WALL_TIME"))
    assert (steady.baseline, steady.is_steady) == (Baseline(100, 0.3), True)
    assert not propose(cells(100, 100), Limit("WALL_TIME")).is_steady
    assert not propose(cells(100, 100, 100, 100, 200), Limit("WALL_TIME")).is_steady
    assert not propose(
        cells(99, 100, 100, 101, 102), Limit("WALL_TIME", baseline=Baseline(1, 0.02))
    ).is_steady


def test_one_more_process_passes_the_bound_about_once_in_a_hundred():
    runs = np.random.default_rng(0).lognormal(0, 0.1, (2000, 6))
    misses = sum(run[5] > np.median(run[:5]) * (1 + noise_reach(run[:5])) for run in runs)
    assert 8 <= misses <= 35


def test_baselines_are_proposed_from_the_cells_that_another_machine_uploaded(storage, capsys):
    overrides = ("device=cpu", "results=gs://bench/run")
    matrix = load_matrix(ConfigArguments((), overrides))
    cell = matrix.family("hlo").cells()[0]
    elsewhere = Store(Path("elsewhere"), "gs://bench/run")
    record = make_record()
    times = {name: {"value": 7.0, "unit": "ms"} for name in ("wall_time", "cpu_time")}
    elsewhere.add(replace(record, cell=cell, metrics=record.metrics | times))
    push(elsewhere)
    parsers = {}
    add_commands(lambda command, example: parsers.setdefault(command, argparse.ArgumentParser()))
    baseline(parsers[baseline].parse_args(["--config", *overrides]))
    assert "CPU_TIME: 7 ms" in capsys.readouterr().out
