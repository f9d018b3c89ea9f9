"""The main job, through real Snakemake."""

import json
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pandas as pd
import pytest

from cellbench.core.cell import Cell
from cellbench.storage.latest_request import read_latest_request
from cellbench.storage.store import Store
from support.jobs import QUICK
from support.project import GRAY_BACKEND, cell_path


def test_from_images_to_a_report(project, tmp_path):
    project.configure({"recipes": ["Rotate"]})
    alone = cell_path(seed=9)
    output = project.snakemake(alone, env={"OMP_NUM_THREADS": "7", "MY_TOKEN": "hunter2"})
    first = project.cells()
    assert list(first) == [alone]
    assert "[1 done, 0 left]" in output
    assert "1 row(s): 1 same" in output
    assert b"hunter2" not in first[alone][0]
    record = project.record(alone)
    assert (record["status"], record["gates"]["shape"]["passed"]) == ("valid", True)
    seconds = record["samples"]["batch_seconds"]
    assert abs(record["metrics"]["throughput"]["value"] * sum(seconds) - 10 * 2) < 1e-6
    assert record["provenance"]["threads"]["OMP_NUM_THREADS"] == 1
    request = read_latest_request(Store(project.results), "rgb")
    assert Cell.from_path(Path(alone)) in request.cells("rgb")

    shutil.rmtree(tmp_path / "cache")
    project.configure({"implementations": ["pillow_cpu", "kornia_gpu", "kornia_cpu"]})
    output = project.snakemake()
    assert "1 row(s): 1 same" in output  # of two, since Pillow's finding still holds
    assert list(project.cells()) == [cell_path("kornia_cpu"), cell_path(), alone]
    assert "Report: results/report.html" in output
    coverage = pd.read_csv(project.results / "rgb/coverage.csv").set_index("implementation")
    assert "needs a GPU" in coverage.loc["kornia_gpu", "reason"]
    gates = json.loads((project.results / "rgb/gates.json").read_text())["gates"]
    assert [gate["passed"] for gate in gates if gate["gate"] == "same_order"] == [True, None]

    (project.root / cell_path()).unlink()
    shutil.rmtree(tmp_path / "cache")
    project.configure({"data": "gone", "implementations": "all"}, device="cuda")
    assert "2 done, 0 failed, 1 missing" in project.snakemake("replot")
    assert len(pd.read_csv(project.results / "rgb/cells.csv")) == 2
    assert not (tmp_path / "cache").exists()
    assert "page cache was warmed" in project.cellbench("show", alone)
    assert "1. " in project.cellbench("show", "results")


def configure_function(project, code, seeds, **shared):
    """The paths of its cells."""
    project.write("my code/mine.py", code)
    custom = {**QUICK, "recipes": {"mine": "my code/mine.py:build"}, "seeds": seeds}
    project.configure(families=["custom"], custom=custom, **shared)
    return [f"results/custom/python/mine/seed{seed}/batch1.json" for seed in seeds]


@pytest.mark.slow
def test_a_run_measures_only_what_is_missing_and_in_order_whatever_cores_says(project):
    kept, *lost = configure_function(project, "def build(_): return lambda: None", [4, 2, 3, 1])
    project.measure()
    complete = project.cells()
    for path in lost:
        (project.root / path).unlink()
    assert project.status()["missing"] == lost
    assert re.search(r"^measure +3$", project.snakemake("--dry-run"), re.MULTILINE)
    assert "0 to measure" in project.snakemake(str(project.root / kept))

    output = project.snakemake("compare", "--cores", "4")
    measured = re.findall(r"\[(\d) done, (\d) left.*\] custom python mine seed(\d)", output)
    assert measured == [("2", "2", "2"), ("3", "1", "3"), ("4", "0", "1")]
    assert [path for path, cell in project.cells().items() if cell == complete[path]] == [kept]


@pytest.mark.slow
def test_code_that_raises_crashes_or_hangs_costs_its_own_cell(project):
    faults = """
        import ctypes, time

        def build(context):
            def step():
                if context.seed == 1:
                    raise ValueError("bad luck")
                if context.seed == 2:
                    ctypes.string_at(0)
                if context.seed == 3:
                    time.sleep(600)
            return step
    """
    *failing, sound = configure_function(project, faults, [1, 2, 3, 4], timeout_seconds=3)
    listing = project.snakemake(ok=False).partition("3 cell(s) failed:")[2]
    assert re.search("ValueError: bad luck.*signal 11.*it hung", listing, re.DOTALL)
    logs = [(project.root / log).read_text() for log in re.findall("log: (.*)", listing)]
    assert "bad luck" in logs[0]
    assert "segmentation fault" in logs[1].lower()
    assert list(project.cells()) == [sound]
    assert project.status()["failed"] == failing
    assert "it hung" in (project.results / "report.html").read_text()


@pytest.mark.slow
def test_accept_decides_what_becomes_of_a_diagnostic_cell(project):
    def configure(accept):
        mine = {"mine": {"backend": "mine.py:build"}}
        project.configure({"implementations": "mine"}, implementations=mine, accept=accept)

    path = cell_path("mine")
    project.write("mine.py", GRAY_BACKEND)
    configure("valid")
    project.commit()
    assert "refused" in project.snakemake(path, ok=False)
    [attempt] = project.results.glob("scratch/rgb/**/*.json")
    assert json.loads(attempt.read_text())["record"]["gates"]["same_work"]["passed"] is False
    assert project.cells() == {}

    project.write("notes.txt", "uncommitted")
    assert "uncommitted changes (notes.txt)" in project.snakemake(path, ok=False)
    configure("diagnostic")
    project.snakemake(path)
    reasons = [reason.partition(":")[0] for reason in project.record(path)["reasons"]]
    assert reasons == ["dirty tree", "the same_work gate failed"]
    configure("valid")
    assert project.status()["stale"] == [path]


@pytest.mark.slow
def test_spawned_workers_run_in_a_python_that_has_no_cellbench(project):
    project.run([sys.executable, "-m", "venv", "--without-pip", "other"], 0)
    [packages] = project.root.glob("other/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    lacks_it = (
        "import importlib.util as u; assert not getattr(u.find_spec('cellbench'), 'origin', 0)"
    )
    project.run(["other/bin/python", "-I", "-c", lacks_it], 0)
    project.write("mine.py", GRAY_BACKEND)
    mine = {"backend": "mine.py:build", "python": "other/bin/python"}
    rgb = {"implementations": "mine", "start_method": "spawn"}
    project.configure(rgb, implementations={"mine": mine})
    project.snakemake(path := cell_path("mine", "Rotate"))
    record = project.record(path)
    assert record["provenance"]["interpreter"]["prefix"] == str(project.root / "other")
    assert record["gates"]["shape"]["passed"] is True
