"""`cellbench compare`, `history` and `export`, on records with chosen figures."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from simulations import count_steps_found

from cellbench.analysis.changes import find_shifts
from cellbench.commands import stored
from cellbench.core.census import Census, Pair, write_census
from cellbench.core.errors import BadInput, CellbenchError
from cellbench.core.store import Store
from support.records import make_record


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
    write_census(Store(after), "rgb", Census([Pair("a", "Flip", [[0, 32], [9, 32]], None)]))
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
