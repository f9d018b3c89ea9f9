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
from cellbench.core.census import read_census
from cellbench.core.store import Store
from support.project import GRAY_BACKEND, cell_path


def test_from_images_to_a_report_with_resume(project, tmp_path):
    project.configure(
        {"implementations": ["pillow_cpu", "kornia_gpu", "kornia_cpu"], "seeds": [2, 1]}
    )
    alone = cell_path(recipe="Rotate", seed=9)
    output = project.snakemake(alone, env={"OMP_NUM_THREADS": "7", "MY_TOKEN": "hunter2"})
    first = project.cells()
    assert list(first) == [alone]
    assert "[1 done, 0 left]" in output
    assert "1 pair(s): 1 same" in output
    assert b"hunter2" not in first[alone][0]
    record = project.record(alone)
    assert (record["status"], record["gates"]["shape"]["passed"]) == ("valid", True)
    seconds = record["samples"]["batch_seconds"]
    assert abs(record["metrics"]["throughput"]["value"] * sum(seconds) - 10 * 2) < 1e-6
    assert record["provenance"]["threads"]["OMP_NUM_THREADS"] == 1
    assert "0 to measure" in project.snakemake(str(project.root / alone))
    census = read_census(Store(project.results), "rgb")
    assert Cell.from_path(Path(alone)) in census.cells("rgb")

    output = project.snakemake("--cores", "4")
    measured = re.findall(r"\[(\d) done, (\d) left.*\] rgb (\w+) \w+ seed(\d)", output)
    assert measured == [
        ("1", "3", "pillow_cpu", "2"),
        ("2", "2", "pillow_cpu", "1"),
        ("3", "1", "kornia_cpu", "2"),
        ("4", "0", "kornia_cpu", "1"),
    ]
    assert "Report: results/report.html" in output
    coverage = pd.read_csv(project.results / "rgb/coverage.csv").set_index("implementation")
    assert "needs a GPU" in coverage.loc["kornia_gpu", "reason"]
    gates = json.loads((project.results / "rgb/gates.json").read_text())["gates"]
    assert [gate["passed"] for gate in gates if gate["gate"] == "same_order"] == [True, True, None]

    complete = project.cells()
    (project.root / cell_path()).unlink()
    assert project.status()["missing"] == [cell_path()]
    assert re.search(r"^measure +1$", project.snakemake("--dry-run"), re.MULTILINE)
    shutil.rmtree(tmp_path / "cache")
    assert "Preflight" not in project.snakemake("compare")  # its findings still hold
    assert [path for path, cell in project.cells().items() if cell != complete[path]] == [
        cell_path()
    ]

    (project.root / cell_path()).unlink()
    shutil.rmtree(tmp_path / "cache")
    project.configure({"data": "gone", "implementations": "all"}, device="cuda")
    assert "4 done, 0 failed, 1 missing" in project.snakemake("replot")
    assert len(pd.read_csv(project.results / "rgb/cells.csv")) == 4
    assert not (tmp_path / "cache").exists()
    assert "page cache was warmed" in project.cellbench("show", alone)
    assert "1. " in project.cellbench("show", "results")


def test_a_backend_that_raises_crashes_or_hangs_costs_its_own_cell(project):
    faults = """
        import ctypes, time
        import numpy as np

        def build(context):
            def load(path):
                if context.seed == 1:
                    raise ValueError("bad luck")
                if context.seed == 2:
                    ctypes.string_at(0)
                if context.seed == 3:
                    time.sleep(600)
                return np.zeros((32, 32, 3), np.uint8)
            return load
    """
    project.write("pipe lines/mine.py", faults)
    project.configure(
        {"implementations": "mine", "recipes": "Rotate", "seeds": [1, 2, 3, 4]},
        implementations={"mine": {"backend": "pipe lines/mine.py:build"}},
        timeout_seconds=12,
    )
    listing = project.snakemake(ok=False).partition("3 cell(s) failed:")[2]
    assert re.search("ValueError: bad luck.*worker.*it hung", listing, re.DOTALL)
    logs = [(project.root / log).read_text() for log in re.findall("log: (.*)", listing)]
    assert "bad luck" in logs[0]
    assert "segmentation fault" in logs[1].lower()
    assert list(project.cells()) == [cell_path("mine", "Rotate", seed=4)]
    assert project.status()["failed"] == [
        cell_path("mine", "Rotate", seed=seed) for seed in (1, 2, 3)
    ]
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


def test_cuda_never_falls_back_to_the_cpu(project, fake_nvml):
    project.configure(device="cuda")
    assert "needs a GPU" in project.snakemake(ok=False, env={"CUDA_VISIBLE_DEVICES": ""})
    output = project.snakemake(
        cell_path(), ok=False, env={**fake_nvml, "CUDA_VISIBLE_DEVICES": "0"}
    )
    assert "cannot use the GPU" in output
    assert project.cells() == {}
