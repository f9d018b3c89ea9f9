"""A damaged verdict, request, finding or history is bad input, and never a crash."""

import json
import os
import shutil
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cellbench import PACKAGE_ROOT, cli
from cellbench.analysis.family import analyse_family
from cellbench.analysis.history import COLUMNS, find_trends, read_history
from cellbench.analysis.results import load_family
from cellbench.cli import stored
from cellbench.core.errors import BadInput
from cellbench.report.tables import write_tables
from cellbench.report.text import describe_families
from cellbench.report.trends import describe_shifts
from cellbench.report.verdict import describe_verdict, write_verdict
from cellbench.storage.latest_request import LatestRequest, Row, write_latest_request
from cellbench.storage.store import Store
from cellbench.storage.verdict_file import read_verdict
from support.jobs import publish
from support.records import make_record

RELEASED = Path(__file__).with_name("released")
HISTORY = RELEASED / "format1_suites" / "history.parquet"
ODD_VALUES = [
    *(None, True, 0, -1, 1.5, 10**400, float("nan")),
    *("", "text", "\x00", "\udcff", "../up"),
    *([], [None], [[1]], ["text"], {}, {"key": None}),
]
FUZZED = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])


def places(value):
    """Each container in a document, with each of its keys."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from places(value[key])


def damage(data, name):
    """A copy of a released file, in which one value is gone or is replaced."""
    if not Path(name).exists():
        shutil.copytree(RELEASED / Path(name).parts[0], Path(name).parts[0])
    document = json.loads((RELEASED / name).read_bytes())
    every = list(places(document))
    container, key = every[data.draw(st.integers(0, len(every) - 1))]
    container[key] = data.draw(st.sampled_from([..., *ODD_VALUES]))
    if container[key] is ...:
        del container[key]
    Path(name).write_text(json.dumps(document))
    return Path(name)


@FUZZED
@given(data=st.data())
def test_a_damaged_verdict_is_refused_or_is_still_the_same_verdict(data):
    with suppress(BadInput):
        verdict = read_verdict(damage(data, "format1_energy/verdict.json"))
        write_verdict(verdict, Path("copy.json"))
        assert "Fail: " in describe_verdict(verdict)


@pytest.mark.heavy
@pytest.mark.parametrize(
    "name",
    [
        "format1_suites/custom/census.json",
        "format1/rgb/census.json",
        "format1/rgb/preflight/pillow_cpu/Rotate.json",
    ],
)
@settings(FUZZED, max_examples=40)
@given(data=st.data())
def test_a_damaged_census_or_finding_is_refused_or_costs_no_cell(name, data):
    folder, family, *_ = damage(data, name).parts
    store = Store(Path(folder))
    with suppress(BadInput):
        analysis = analyse_family(load_family(store, family))
        write_tables(analysis, Path("tables"))
        assert f"cells: {len(store.cells(family))} done" in describe_families([analysis])


@FUZZED
@given(name=st.sampled_from(list(COLUMNS)), value=st.sampled_from(ODD_VALUES), whole=st.booleans())
def test_a_history_with_an_odd_column_is_refused_or_keeps_its_rows(name, value, whole):
    columns = pyarrow.parquet.read_table(HISTORY).to_pydict()
    columns = {key: values * 6 for key, values in columns.items()}
    count = len(columns["run"])
    columns["run"] = [6 * row // count for row in range(count)]
    columns["value"] = [1.0 + run // 3 for run in columns["run"]]
    columns[name] = [value] * count if whole else [value, *columns[name][1:]]
    try:
        pyarrow.parquet.write_table(pyarrow.table(columns), "h.parquet")
    except (pyarrow.ArrowException, OverflowError, UnicodeError):  # no file can hold it
        return
    with suppress(BadInput):
        history = read_history(Path("h.parquet"))
        describe_shifts(find_trends(history))
        assert len(history) == count


@FUZZED
@given(st.integers(0, HISTORY.stat().st_size - 1), st.integers(1, 255))
def test_a_history_with_a_changed_byte_is_refused_or_is_read(place, bits):
    content = bytearray(HISTORY.read_bytes())
    content[place] ^= bits
    Path("h.parquet").write_bytes(content)
    with suppress(BadInput):
        assert find_trends(read_history(Path("h.parquet")))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows.astype({"value": str}), "its column value holds .*string"),
        (lambda rows: rows.assign(label=rows["label"].mask(rows.index == 2)), "row 3 has no label"),
    ],
)
def test_a_damaged_history_is_named_with_the_place_and_is_left_alone(change, words):
    change(pd.read_parquet(HISTORY)).to_parquet(file := Path("h.parquet"))
    before = file.read_bytes()
    with pytest.raises(BadInput, match=words):
        stored.history(file, RELEASED / "format1", "v2", None)
    assert file.read_bytes() == before


def test_a_history_that_another_tool_wrote_with_other_types_is_read():
    rows = pd.read_parquet(HISTORY)
    rows.astype({"run": "int32", "label": "category"}).assign(mine=1).to_parquet("h.parquet")
    pd.testing.assert_frame_equal(read_history(Path("h.parquet")), rows.assign(mine=1))


def test_a_path_that_is_not_utf_8_costs_no_table():
    store, record, name = Store(Path("results")), make_record(), os.fsdecode(b"caf\xe9")
    store.add(replace(record, provenance={**record.provenance, "data": name}))
    write_latest_request(store, "rgb", LatestRequest([Row("a", "Flip", [[1, 32], [2, 32]], None)]))
    store.add_attempt(make_record(seed=2).cell, f"{name} is gone", {})
    publish(store)
    [row] = pd.read_csv("results/rgb/coverage.csv").to_dict("records")
    assert (row["data"], row["reason"]) == (r"caf\udce9", r"caf\udce9 is gone")


def run_in_this_process(monkeypatch, *words):
    monkeypatch.setattr(sys, "argv", ["cellbench", *words])
    with pytest.raises(SystemExit) as stop:
        cli.main()
    return stop.value.code


def test_a_verdict_with_null_reasons_is_bad_input(monkeypatch, capsys):
    check = {"benchmark": "b", "name": "n", "outcome": "passed", "detail": "", "reasons": None}
    Path("verdict.json").write_text(json.dumps({"checks": [check]}))
    assert run_in_this_process(monkeypatch, "gate", "verdict.json") == 2
    assert "checks[0].reasons must be array" in capsys.readouterr().err


def test_an_unexpected_error_exits_with_4_and_keeps_its_traceback(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(stored, "export", lambda *_, **__: 1 / 0)
    assert run_in_this_process(monkeypatch, "export", "results", "--format", "bencher") == 4
    [line] = capsys.readouterr().err.splitlines()
    [kept] = tmp_path.glob("cellbench-traceback-*")
    assert "ZeroDivisionError" in line and line.endswith(str(kept))
    assert "in <lambda>" in kept.read_text()


def test_a_job_keeps_the_traceback_of_an_unexpected_error_with_its_run(project):
    cell = "custom/python/a/seed1/batch1.json"
    project.write(f"run/tasks/{cell}", "null")
    job = [sys.executable, PACKAGE_ROOT / "run_job.py", "measure", "--run=run", f"--cell={cell}"]
    printed = project.run(job, 4)
    [kept] = project.root.glob("run/cellbench-traceback-*")
    assert kept.name in printed and "read_task" in kept.read_text()


def test_a_broken_installation_exits_with_4(project):
    project.write("broken/pydantic.py", "raise ImportError('it is broken')")
    code = "import sys; sys.path.insert(0, 'broken'); from cellbench.cli import main; main()"
    printed = project.run([sys.executable, "-c", code], 4, {"TMPDIR": str(project.root)})
    assert "it is broken" in printed
