"""The diagnosis and the search, on records with chosen figures."""

import itertools
import json
import math
import random
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.analysis.comparison import comparisons
from cellbench.analysis.results import load_family
from cellbench.analysis.summary import summarise
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput
from cellbench.report.rows import tabulate
from cellbench.storage.latest_request import LatestRequest, write_latest_request
from cellbench.storage.store import Store
from cellbench.suite import PACKAGE_ROOT, Frame
from cellbench.suites.training import stages, tuning, words
from cellbench.suites.training.command import keeping_search_path, read_command
from cellbench.suites.training.remedies import REMEDIES
from cellbench.suites.training.rows import ROWS, name_of, settings_in
from cellbench.suites.training.trials import loss_gap
from support import jobs
from support.trials import PLAIN, diagnosis, record, tuned, waiting


@pytest.mark.parametrize(
    ("workers", "loader", "step", "together", "wait", "busy", "bound"),
    [
        (1, 100, 400, 98, 74, (1, 1), "loader"),
        (0, 100, 100, 50, 50, (1, 1), "loader"),  # slower than either, but in turn
        (2, 900, 100, 99, 1, (2, 2), "step"),
        (1, 500, 100, 91, 9, (1, 0), "step"),  # it only takes each batch over
        (2, 9000, 100, 80, 1, (2, 1), "step"),  # drift, as the loader hardly computes
        (2, 100, 100, 66, 20, (2, 1), "cores"),
        (1, 100, 900, 80, 88, (1, 0), "loader"),  # drift, as the step does not compute
    ],
)
def test_the_bound(workers, loader, step, together, wait, busy, bound):
    used = busy[0] * together / loader + busy[1] * together / step
    found = diagnosis(
        [
            record("loader", loader, busy=busy[0]),
            record("step", step, busy=busy[1]),
            record(
                "together",
                together,
                wait=wait,
                busy=used,
                settings=PLAIN | {"num_workers": workers},
            ),
        ]
    ).to_json()
    assert (found["bound"], found["share"]) == (bound, pytest.approx(together / step))


def test_a_table_says_what_each_recipes_rate_counts():
    store, other = Store(Path("results")), record("together", 9, counts="steps")
    store.add(replace(other, cell=replace(other.cell, recipe="nano")))

    def heading():
        results = load_family(store, "training")
        [comparison] = comparisons(results, summarise(results.cells))
        return tabulate(comparison).headings[3]

    assert heading() == "steps/s"
    for row in ROWS:
        store.add(record(row, 100))
    assert heading() == "samples/s (nano: steps/s)"


def test_the_search_finds_enough_workers_and_confirms_them_on_fresh_seeds():
    found, records = tuned(waiting)
    advice = found.to_json()["advice"]
    assert advice["settings"] == {"num_workers": 7} and advice["added_mib"] == 7 * 20
    assert advice["gain"] == pytest.approx(400 / 80) and len(records) < 15
    assert words.code_to_paste(found) == ["DataLoader(..., num_workers=7)"]
    fresh = [
        {c.seed for c in records if c.implementation.startswith(n)}
        for n in ("together", "workers7")
    ]
    assert fresh[0] == fresh[1] and len(fresh[0]) == 1 + 3


def test_the_winner_of_a_noisy_search_is_seldom_believed():
    noise = random.Random(1)
    runs = [tuned(lambda _: 200 * noise.lognormvariate(0, 0.1), f"r{n}")[0] for n in range(60)]
    assert sum(bool(run.tuning.gain) for run in runs) > 15  # so many had a winner
    assert sum(bool(run.tuning.advice) for run in runs) <= 3


def test_settings_that_repeat_samples_are_never_advised():
    failed = {"same_samples": {"passed": False, "detail": "Stream repeats"}}
    found, _ = tuned(waiting, gate_of=lambda own: failed if own["num_workers"] > 1 else None)
    assert found.tuning.advice["settings"] == {"num_workers": 1}
    assert "Refused: Stream repeats." in words.next_step(found)


def with_remedies(settings):
    factors = {"compile": 1.25, "channels_last": 1.2, "autocast": 3, "fused_optimizer": 0.9}
    return 400 * math.prod(factor for name, factor in factors.items() if name in settings)


@pytest.mark.parametrize("broken_loss", [1.04, None])
def test_the_good_remedies_are_advised_together_and_one_that_breaks_the_loss_never(broken_loss):
    found, _ = tuned(with_remedies, loss_of=lambda own: broken_loss if "autocast" in own else 1.01)
    advice = found.to_json()["advice"]
    assert advice["settings"] == {"channels_last": True, "compile": True}
    assert (advice["gain"], advice["payback_seconds"]) == pytest.approx((1.5, 30 / (1 - 1 / 1.5)))
    assert [line.partition("(")[0] for line in advice["lines"][1:]] == ["model.to", "model.compile"]
    assert any(line.startswith("Refused: autocast changes") for line in words.next_step(found))


def test_advice_of_bf16_says_that_it_changes_the_arithmetic():
    found, _ = tuned(with_remedies, loss_of=lambda own: 1 + 0.01 * ("autocast" in own))
    said = " ".join(words.next_step(found))
    assert "differ by 1.00%; the limit is 2%. bf16 changes the arithmetic" in said


@given(st.lists(st.floats(0.1, 1e3), min_size=3, max_size=10), st.floats(0, 1))
def test_the_gap_of_losses_is_the_share_by_which_they_differ(losses, share):
    other = [losses[0], *(one * (1 + share * (-1) ** at) for at, one in enumerate(losses[1:]))]
    assert loss_gap(losses, other) == pytest.approx(share, abs=1e-9)
    assert loss_gap(losses, [2 * losses[0], *losses[1:]]) is None


def test_a_script_whose_memory_is_missing_is_measured_before_it_gets_more_workers():
    asked = []

    def measure(cell):
        asked.append(settings := settings_in(cell.implementation))
        rate = 4000 if cell.implementation == "step" else 80
        made = record(cell.implementation, rate, wait=98, settings=settings or PLAIN)
        if not settings:
            made.metrics["peak_host_memory"] = {"value": None}
        return made

    # The script takes 300 of the 700 MiB that are safe, and a worker may take a quarter of that.
    tuning.tune(Cell("training", "together", "m", 1, 1), [1], tuning.Limits(2, 1000, 99), measure)
    assert [own["num_workers"] for own in asked if own][:2] == [0, 5]


def test_the_time_of_a_failed_trial_is_spent_too(monkeypatch):
    asked = []
    monkeypatch.setattr(tuning.time, "monotonic", lambda: 100 * len(asked))

    def measure(cell):
        if settings_in(cell.implementation):
            return asked.append(cell)
        return record(cell.implementation, 80, wait=50, settings=PLAIN | {"num_workers": 4})

    tuning.tune(Cell("training", "together", "m", 1, 1), [1], tuning.Limits(2, 9999, 99), measure)
    assert len(asked) == 1


@pytest.mark.parametrize(("rates", "bound"), [((65, 66, 67), "cores"), ((45, 66, 97), "loader")])
def test_a_fight_for_cores_is_named_only_beyond_the_noise(rates, bound):
    def launched(one, rounds):
        one.samples["round_rates"], one.provenance["launch"] = rounds, 1
        return one

    together = record("together", 66, wait=20, busy=2, settings=PLAIN | {"num_workers": 2})
    step = launched(record("step", 100, busy=1), [100] * 3)
    assert (
        diagnosis([record("loader", 100, busy=2), step, launched(together, rates)]).bound == bound
    )


def test_no_trial_starts_once_the_budget_is_spent():
    assert len(tuned(waiting, seconds=1)[0].tuning.trials) == 1


@given(
    st.integers(0, 999),
    *[st.integers(1, 99)] * 2,
    *[st.booleans()] * 2,
    st.sets(st.sampled_from(REMEDIES)),
)
def test_a_rows_name_holds_its_settings(workers, prefetch, threads, pinned, persistent, remedies):
    settings = {"num_workers": workers, "prefetch_factor": prefetch, "threads": threads}
    settings |= {"pin_memory": pinned, "persistent_workers": persistent}
    settings |= dict.fromkeys(remedies, True)
    assert settings_in(name_of(settings)) == settings


def test_a_commands_script_is_known_only_after_its_own_python(tmp_path):
    jobs.write("pack/train.py", "")
    for text in ("A='b c' python3 -u pack/train.py x.py", "python -m pack.train"):
        assert read_command(text, tmp_path).script == str(tmp_path / "pack/train.py")
    assert read_command("uv run python pack/train.py", tmp_path).script is None
    assert keeping_search_path("A=1 PYTHONPATH=. python") == 'A=1 PYTHONPATH="$PYTHONPATH":. python'


@pytest.mark.parametrize(("counts", "view"), [("samples", {"model_rate": 300}), ("batches", {})])
def test_a_model_rate_is_that_of_a_recipes_step(counts, view):
    store = Store(Path("results"))
    for row, (seed, rate) in itertools.product(ROWS, enumerate((200, 300, 700))):
        store.add(record(row, rate * (1 if row == "step" else 9), seed, counts=counts))
    request = LatestRequest(measured_view={"model_rate": "training/step/mine"})
    write_latest_request(store, "rgb", request)
    assert load_family(store, "rgb").request.view == view


def test_a_model_rate_brings_its_recipe_into_the_matrix():
    config = {"device": "cpu", "training": {"recipes": {"mine": {"command": "true"}}}}
    jobs.write("my.yaml", json.dumps({**config, "rgb": {"model_rate": "mine"}}))
    assert Cell("training", "step", "mine", 1, 1) in jobs.request().cells
    jobs.write("my.yaml", json.dumps({**config, "rgb": {"model_rate": "mien"}}))
    with pytest.raises(BadInput, match=r"rgb\.model_rate: give a number.*Did you mean mine"):
        jobs.request()


def test_no_stage_is_named_after_cellbenchs_own_hooks():
    own = [Frame(name, f"{PACKAGE_ROOT}/hooks.py", 1, 1) for name in ("Drain.draw", "hooked")]
    waits = Frame("_MultiProcessingDataLoaderIter._next_data", "/x/site-packages/d.py", 1, 1)
    users = Frame("read_row", "/home/me/train.py", 1, 1)
    found = stages.loading_stacks({(*own, waits): 3, (*own, users): 1, (*own,): 5})
    assert stages.shares(found) == {"starting and awaiting workers": 0.75, "read_row": 0.25}
