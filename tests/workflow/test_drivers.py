"""External engines, through the real workflow."""

import json
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from cellbench import WORKFLOW_ROOT
from support.drivers import DENSE, configure_drivers, dense_path, write_driver
from support.project import commit_all


@pytest.mark.slow
def test_the_example_is_built_measured_beside_torch_and_stale_once_it_differs(project, tmp_path):
    source = shutil.copytree(WORKFLOW_ROOT / "examples" / "driver", tmp_path / "its source")
    commit_all(source)
    entry = {"backend": "driver", "source": str(source), "target": "{family}_driver"}
    dense = {**DENSE, "implementations": ["torch", "example"], "hidden": 32, "samples": 4096}
    project.configure(families=["dense"], implementations={"example": entry}, dense=dense)
    assert "stand-in" in project.snakemake("gate")

    record = project.record(dense_path("example"))
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=source, text=True).strip()
    tree = record["provenance"]["trees"][1]
    assert (tree["commit"], tree["state"]) == (head, "clean")
    assert record["provenance"]["build"]["type"] == "Release"
    assert record["provenance"]["binary"].startswith(str(tmp_path / "cache"))
    assert record["metrics"]["test_accuracy"]["value"] > 0.9
    summary = pd.read_csv(project.results / "dense" / "summary.csv")
    assert list(summary["implementation"]) == ["torch", "example"]
    assert all("shape: passed | quality: passed" in gates for gates in summary["gates"])
    for table in ("cells", "summary", "coverage", "pairwise"):
        data = pd.read_csv(project.results / "dense" / f"{table}.csv")["data"]
        assert len(data) and data.str.contains("stand-in").all()
    account = project.cellbench("show", dense_path("example"))
    assert "unverified" in account
    assert "12. met" in account
    assert " 5. not checkable" in account

    main = source / "main.cpp"
    main.write_text(main.read_text() + "// a comment\n")
    assert project.status()["stale"] == []
    main.write_text(main.read_text().replace("SEED = 42", "SEED = 43"))
    assert project.status()["stale"] == [dense_path("example")]
    main.write_text("this is no C++")
    assert "the build failed" in project.snakemake("build", ok=False)


def test_a_gate_gives_its_verdict_on_the_cells_that_a_fault_has_spared(project):
    drivers = {"silent": "fields[rate] = None", "sound": "", "other": "fields['parameters'] = 5"}
    configure_drivers(project, drivers)
    output = project.snakemake("gate", ok=False)
    assert "printed no rate" in output
    assert "reports 5 parameters, and the model has 121" in output
    verdict = project.cellbench("gate", "results", status=1)
    assert "dense/sound/train-fp32/batch8 shape: parameters is 121 here, but 5 for other" in verdict
    assert "unconfirmed: dense/silent/train-fp32/batch8 cells" in verdict


@pytest.mark.slow
def test_rounds_rotate_and_a_round_split_between_sessions_is_flagged(project):
    drivers = {"a": "fields[rate] = 3000", "b": "", "c": "fields[accuracy] = 0.91"}
    configure_drivers(project, drivers, {"seeds": [0, 1, 2]})
    project.snakemake("gate", env={"OPENNN_BENCH_SESSION": "monday"})
    cells = pd.read_csv(project.results / "dense" / "cells.csv").sort_values("time")
    assert "".join(cells["implementation"]) == "abcbcacab"
    assert set(cells["session"]) == {"monday"}
    assert " 6. met" in project.cellbench("show", "results")

    project.cellbench("retire", dense_path("b", seed=1))
    project.snakemake("compare")
    ratios = pd.read_csv(project.results / "dense" / "pairwise.csv").set_index(["faster", "slower"])
    assert list(ratios.loc["a"]["ratio"].round(9)) == [3, 3]
    assert list(ratios.loc["a"]["status"]) == ["diagnostic", "valid"]
    assert ratios.loc["a", "b"]["split_rounds"] == 1

    write_driver(project.root / "my drivers" / "b", "fields[rate] = 5")
    assert "subject.binary was" in project.snakemake("gate", ok=False)
    assert "the run ended before its verdict" in project.cellbench("gate", "results", status=3)


@pytest.mark.slow
def test_a_search_confirms_only_a_limit_of_memory_and_resumes(project):
    drivers = {
        "aborts": "if batch >= 11: print('what(): std::bad_alloc', flush=True); os.abort()",
        "segfaults": "if batch >= 6: print('bad allocation'); os.kill(os.getpid(), 11)",
        "endless": "",
        "swells": "if batch >= 8: held = b'x' * 400 * 2**20; seconds = 30",
    }
    search = {"batch": [2, "4:OOM"], "max_batch": 16, "memory_cap_mib": 200}
    configure_drivers(project, drivers, search)
    project.snakemake("compare")
    found = pd.read_csv(project.results / "dense" / "capacity.csv").set_index("implementation")
    assert list(found["largest_batch"]) == [10, 5, 16, 7]
    assert list(found["is_confirmed"]) == [True, False, False, True]
    assert "signal 11" in found["detail"]["segfaults"]
    assert "ceiling of 16" in found["detail"]["endless"]
    assert set(pd.read_csv(project.results / "dense" / "summary.csv")["batch"]) == {2}
    attempt = dense_path("aborts", "capacity-train-fp32", batch=11)
    assert project.record(attempt)["outcome"] == "oom"
    assert attempt in project.record(attempt)["provenance"]["command"]
    assert "largest batch 10, confirmed" in project.cellbench("show", "results/dense/aborts")
    project.cellbench("show", "results/dense/segfaults", status=3)
    project.cellbench("show", "results", status=3)

    project.cellbench("retire", attempt)
    before = project.cells()
    assert "unconfirmed" in project.snakemake("gate", ok=False)
    assert project.cells().keys() - before.keys() == {attempt}
    assert before.items() <= project.cells().items()
    assert json.loads((project.results / "verdict.json").read_text())["verdict"] == "unconfirmed"
    write_driver(project.root / "my drivers" / "aborts")
    assert attempt in project.status()["stale"]


@pytest.mark.slow
def test_an_edit_and_a_busy_loop_each_add_their_reason(project):
    configure_drivers(project, {"a": "seconds = 1"})
    project.commit()
    project.snakemake(dense_path("a", seed=1))
    assert project.record(dense_path("a", seed=1))["reasons"] == []
    configure_drivers(project, {"a": "seconds = 1"}, busy_limit=0.001)
    neighbour = subprocess.Popen([sys.executable, "-c", "while True: pass"])
    try:
        project.snakemake(dense_path("a", seed=2))
    finally:
        neighbour.kill()
        neighbour.wait()
    reasons = project.record(dense_path("a", seed=2))["reasons"]
    assert [reason.partition(":")[0] for reason in reasons] == ["dirty tree", "busy machine"]
