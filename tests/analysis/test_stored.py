"""`cellbench compare`, `history` and `export`, on records with chosen figures."""

import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
import ruptures
from simulations import count_steps_found

from cellbench.analysis.changes import best_split, find_shifts
from cellbench.cli import stored
from cellbench.core.errors import BadInput, CellbenchError
from cellbench.core.metrics import Missing
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from cellbench.storage.verdict_file import read_verdict
from support.records import make_record, same_work


def folder(name, *records):
    for record in records:
        Store(Path(name)).add(record)
    return Path(name)


def seeds(rate, **changes):
    return [make_record(seed=seed, throughput=rate + seed, **changes) for seed in (0, 1, 2)]


def attempts(largest):
    def attempt(batch, outcome):
        record = make_record(recipe="capacity-x", batch=batch)
        spec = replace(record.spec, work={**record.spec.work, "recipe": {}})
        provenance = {**record.provenance, "is_attempt": True}
        return replace(record, spec=spec, outcome=outcome, provenance=provenance)

    return attempt(largest, "ok"), attempt(largest + 1, "oom")


def compare(before, after, tolerance=0.05):
    try:
        stored.compare(before, after, tolerance, Path("verdict.json"))
    except CellbenchError as error:
        return error.exit_status
    return 0


@pytest.mark.parametrize(
    ("after", "status", "words"),
    [
        (seeds(950, version="2"), 0, "passed: rgb/a/Flip/batch32 throughput: 1,001 → 951"),
        (seeds(940), 1, "regression: rgb/a/Flip/batch32 throughput"),
        (seeds(2000, memory=526), 1, "regression: rgb/a/Flip/batch32 peak_host_memory"),
        (seeds(1000)[:1], 0, "3 and 1 seed(s), too few seeds for an interval"),
        (
            seeds(1000) + seeds(5, recipe="Other"),
            0,
            "rgb/a/Other/batch32 cells: only the candidate has it",
        ),
        (seeds(5, recipe="Other"), 3, "only the baseline has it"),
    ],
)
def test_two_folders_are_judged_by_their_medians(after, status, words, capsys):
    assert compare(folder("a", *seeds(1000)), folder("b", *after)) == status
    assert words in capsys.readouterr().out


@pytest.mark.parametrize(("before", "status"), [("samples", 3), ("steps", 0)])
def test_rates_are_compared_only_in_one_unit(before, status, capsys):
    def counting(what):
        return [replace(one, provenance=one.provenance | {"counts": what}) for one in seeds(100)]

    assert compare(folder("a", *counting(before)), folder("b", *counting("steps"))) == status
    assert "steps/s" in capsys.readouterr().out


def test_a_rise_from_zero_has_no_percentage(capsys):
    assert compare(folder("a", *seeds(1000, memory=0)), folder("b", *seeds(1000))) == 1
    assert "peak_host_memory: 0 → 500 MiB, up from zero (" in capsys.readouterr().out


def test_two_cells_of_other_names_and_sessions_are_judged_and_other_work_is_refused(capsys):
    other = make_record("b", throughput=90)
    other = replace(other, provenance={**other.provenance, "session": "two"})
    records = (make_record(), other, make_record("c", workers=8))
    a, b, c = (folder("results", record) / record.cell.path for record in records)
    assert (compare(a, b), compare(a, b, 0.2)) == (1, 0)
    assert "different sessions" in capsys.readouterr().out
    with pytest.raises(BadInput, match=r"work\.settings\.workers was 2, is now 8"):
        stored.compare(a, c, 0.05, None)


def test_an_unfinished_run_is_no_pass_and_a_row_that_it_did_not_check_is_left_out(capsys):
    before, after = (
        folder(name, *seeds(100), *seeds(rate, recipe="Old"))
        for name, rate in (("a", 100), ("b", 1))
    )
    write_latest_request(
        Store(after), "rgb", LatestRequest([Row("a", "Flip", [[0, 32], [9, 32]], None)])
    )
    assert compare(before, after) == 3
    assert "the candidate's seed 9: not measured" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["verdict.json", "verdict.md"])
def test_a_verdict_replaces_no_other_file(name):
    Path(name).write_text("{}")
    results = folder("a", *seeds(100))
    assert compare(results, results) == 2
    assert Path(name).read_text() == "{}"


def test_a_smaller_largest_batch_fails():
    before, after = folder("a", *attempts(699)), folder("b", *attempts(698))
    assert (compare(before, after), compare(after, before)) == (1, 0)


def test_a_history_finds_its_step_across_subjects_and_ends_a_series_with_its_work(capsys):
    file = Path("my history.parquet")
    for run in range(10):
        changes = {"version": str(run >= 4), "workers": 8 if run == 9 else 2, "time": f"day {run}"}
        results = folder(
            f"run{run}", make_record(throughput=(80 if run >= 4 else 100) + run % 2, **changes)
        )
        stored.history(file, results, f"v{run}", None)
    before = file.read_bytes()
    capsys.readouterr()
    stored.history(file, Path("run3"), "again", Path("trends"))
    assert file.read_bytes() == before
    output = capsys.readouterr().out
    assert (
        "throughput: -20.4% at v4, 100 → 80 samples/s (regression, the subject changed there)"
        in output
    )
    assert "10 run(s), 4 series, 1 shift(s)" in output
    assert Path("trends/rgb__a__Flip__batch32.png").stat().st_size > 1000
    with pytest.raises(BadInput, match="--label"):
        stored.history(file, Path("run3"), None, None)


def test_another_file_is_never_taken_for_a_history():
    pd.DataFrame({"mine": [1]}).to_parquet("mine.parquet")
    with pytest.raises(BadInput, match="left as it is"):
        stored.history(Path("mine.parquet"), folder("a", make_record()), "v1", None)


def test_steps_are_found_and_one_bad_night_is_none():
    assert count_steps_found(20) >= 18
    assert find_shifts([1, 1.01, 0.99, 1, 3, 1.01, 1, 0.99, 1.02, 1]) == []


def test_a_short_steady_series_seldom_shifts():
    series = 1 + np.random.default_rng(1).normal(0, 0.02, (200, 8))
    assert sum(bool(find_shifts(list(values))) for values in series) <= 6


def test_exports_keep_each_direction_apart_and_leave_out_missing_readings(capsys):
    results, exported = folder("a", *seeds(100)), {}
    for form in ("github-bigger", "github-smaller", "bencher"):
        stored.export(results, form)
        exported[form] = json.loads(capsys.readouterr().out)
    assert [(one["name"], one["value"]) for one in exported["github-bigger"]] == [
        ("rgb/a/Flip/batch32 throughput", 101)
    ]
    assert [one["unit"] for one in exported["github-smaller"]] == ["MiB"]
    assert exported["bencher"]["rgb/a/Flip/batch32"]["throughput"] == {
        "value": 101,
        "lower_value": 100,
        "upper_value": 102,
    }


def test_the_split_is_the_one_that_ruptures_finds():
    random = np.random.default_rng(0)
    for count in random.integers(6, 50, 25):
        steps = random.normal(0, 5, count) * (random.random(count) < 0.1)
        values = random.standard_t(3, count) + steps.cumsum()
        ends = ruptures.Pelt("l1", min_size=3, jump=1).fit_predict(values, 8)
        assert best_split(values, 8) == ends[:-1]


def test_a_long_history_has_its_steps_and_no_others():
    values = np.random.default_rng(0).normal(1, 0.02, 1000) * np.repeat([1, 1.2, 1], [300, 3, 697])
    assert find_shifts(values.tolist()) == [300, 303]


def test_a_comparison_that_stops_early_leaves_no_earlier_pass():
    results = folder("a", *seeds(100))
    assert (compare(results, results), compare(results, Path("absent"))) == (0, 2)
    assert read_verdict(Path("verdict.json")).result == "unconfirmed"


def one_second_at_50_watts(steps):
    samples = {"wall_seconds": [1 / steps] * steps}
    return make_record(batch=1, readings={"energy": 50}, samples=samples)


def test_energy_is_judged_exported_and_followed_for_each_sample(capsys):
    fast, slow = (folder(f"{n} steps", one_second_at_50_watts(n)) for n in (100, 50))
    assert compare(fast, slow) == 1
    assert "energy_per_sample: 500 mJ/sample → 1 J/sample, +100.0%" in capsys.readouterr().out
    stored.export(fast, "github-smaller")
    exported = {one["unit"]: one["value"] for one in json.loads(capsys.readouterr().out)}
    assert exported == {"MiB": 500, "J/sample": 0.5}
    stored.history(Path("h.parquet"), fast, "v1", None)
    assert dict(pd.read_parquet("h.parquet")[["unit", "value"]].values) == {
        "samples/s": 100,
        **exported,
    }


def test_a_side_with_no_energy_does_not_hold_the_verdict_open():
    short = make_record(batch=1, readings={"energy": Missing("the window is too short")})
    assert compare(folder("a", one_second_at_50_watts(100)), folder("b", short)) == 0


TAKERS = {
    "export": lambda results: stored.export(results, "bencher"),
    "history": lambda results: stored.history(Path("h.parquet"), results, "v1", None),
}


@pytest.mark.parametrize("command", TAKERS)
def test_a_cell_that_cannot_be_read_is_refused_by_its_path(command, capsys):
    results = folder("a", *seeds(100))
    Path("a/rgb/a/Flip/seed1/batch32.json").write_text("{")
    with pytest.raises(BadInput, match=r"a/rgb/a/Flip/seed1/batch32\.json: it is truncated"):
        TAKERS[command](results)
    assert not capsys.readouterr().out and not Path("h.parquet").exists()


@pytest.mark.parametrize("command", TAKERS)
def test_cells_that_are_left_out_are_named(command, capsys):
    results = folder("a", make_record(seed=0), make_record(recipe="Old"))
    write_latest_request(
        Store(results), "rgb", LatestRequest([Row("a", "Flip", [[0, 32], [1, 32], [2, 32]], None)])
    )
    Store(results).add_attempt(make_record(seed=1).cell, "it crashed", {})
    TAKERS[command](results)
    warning = capsys.readouterr().err
    assert "Flip/seed1/batch32.json: it failed: it crashed" in warning
    assert "Flip/seed2/batch32.json: it is not measured" in warning
    assert "Old/seed1/batch32.json: the latest run did not check it" in warning


def test_an_export_names_the_rows_and_readings_that_it_leaves_out(capsys):
    other_work = make_record("b", gates=same_work("different"))
    lacking = make_record(seed=0, memory=Missing("no /proc"))
    stored.export(folder("a", lacking, make_record(), other_work), "bencher")
    warning = capsys.readouterr().err
    assert "rgb/b/Flip/seed1/batch32.json: it failed the same_work gate" in warning
    assert "rgb/a/Flip/batch32 peak_host_memory: some seeds lack this reading" in warning


def test_nothing_to_export_or_to_add_is_an_error():
    times = folder("a", make_record(readings={"throughput": Missing("none"), "wall_time": 1}))
    with pytest.raises(BadInput, match="Use --format github-smaller or bencher"):
        stored.export(times, "github-bigger")
    with pytest.raises(BadInput, match="no cell has a reading to add"):
        TAKERS["history"](folder("b", *attempts(9)))


def test_a_trend_shows_small_times_and_control_characters_legibly(capsys):
    file = Path("h.parquet")
    for run in range(6):
        record = make_record(readings={"wall_time": 43e-6 * (1 + run // 3)}, time=f"day {run}")
        stored.history(file, folder(f"run{run}", record), f"v\x1b\x07{run}", None)
    stored.history(file, None, None, Path("trends"))
    assert r"+100.0% at v\x1b\x073, 43 → 86 ns" in capsys.readouterr().out
    texts = set(ElementTree.parse("trends/rgb__a__Flip__batch32.svg").getroot().itertext())
    assert {r"v\x1b\x073", "ns"} <= texts
