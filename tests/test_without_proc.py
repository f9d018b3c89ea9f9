"""As on macOS: the speeds are measured, and what only Linux tells is missing with its reason."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from cellbench.suites.training import processes
from support.project import BIN, cell_path

NO_PROC = {"PYTHONPATH": str(Path(__file__).parent / "support" / "no_proc")}
ASV = """
    def peakmem_block(): b"x" * 2**20
    def time_sum(): sum(range(99))
"""
LOOP = """
    import time
    def build(context):
        return [[number] for number in range(50)], lambda batch: time.sleep(0.002)
"""


def test_a_suite_is_timed_and_its_memory_is_missing(project):
    project.write("benchmarks/b.py", ASV)
    custom = {"suites": ["benchmarks"], "seeds": [1], "seconds": 0, "warmup_seconds": 0}
    project.configure(families=["custom"], custom=custom)
    project.measure_under(NO_PROC)
    for name in ("b.peakmem_block", "b.time_sum"):
        metrics = project.record(f"results/custom/python/{name}/seed1/batch1.json")["metrics"]
        assert metrics["wall_time"]["value"] > 0
        assert metrics["peak_host_memory"]["missing"].startswith("this system")


@pytest.mark.heavy
@pytest.mark.slow
def test_a_loader_is_timed_and_cold_reads_are_refused(project):
    project.snakemake(env=NO_PROC)
    assert project.record(cell_path())["metrics"]["throughput"]["value"] > 0
    project.configure({"page_cache": "cold"}, results="cold")
    assert "only Linux can drop files" in project.snakemake(env=NO_PROC, ok=False)


@pytest.mark.heavy
@pytest.mark.slow
def test_a_training_loop_gets_its_answer(project):
    project.write("loop.py", LOOP)
    command = [BIN / "cellbench", "feed", "--unguarded", "--set", "training={seconds: 0}"]
    project.run([*command, "loop.py:build"], 0, NO_PROC)
    found = json.loads((project.root / ".cellbench/feed/training/feed.json").read_bytes())
    assert found["loop"]["bound"] == "step"


def test_ps_tells_a_commands_processes_and_their_time(monkeypatch):
    monkeypatch.setattr(processes, "_PROC", Path("absent"))
    spin = "import time\nwhile time.process_time() < 1.1: pass\nprint(flush=True); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", spin], **pipes) as child:
        child.stdout.readline()
        assert processes.descendants(os.getpid())[child.pid].parent == os.getpid()
        assert 1 <= processes.cpu_seconds(child.pid) < 2
        child.communicate(b"\n")
