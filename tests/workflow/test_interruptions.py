"""Whatever happens to a run, the same command finishes it, and no stored cell changes."""

import os
import shlex
import signal
import subprocess

import psutil
import pytest

from support.project import cell_path, wait_for

# Seed 2 waits for a file, so that a test can act while it is being measured.
BACKEND = """
    import pathlib, sys, time
    import numpy as np

    def build(context):
        if "preflight" not in sys.orig_argv[2]:
            with open("events", "a") as events:
                events.write(f"{context.seed}\\n")
        while context.seed == 2 and not pathlib.Path("go").exists():
            time.sleep(0.01)
        return lambda path: np.zeros((32, 32, 3), np.uint8)
"""
CELLS = [cell_path("mine", "Rotate", seed=seed) for seed in (1, 2)]


@pytest.fixture
def halfway(project):
    """A run that has stored its first cell and is inside its second."""
    project.write("mine.py", BACKEND)
    mine = {"mine": {"backend": "mine.py:build"}}
    project.configure(
        {"implementations": "mine", "recipes": "Rotate", "seeds": [1, 2]}, implementations=mine
    )
    events = project.write("events", "")
    run = project.start_snakemake()
    wait_for(lambda: events.read_text() == "1\n2\n")
    yield run
    project.write("go", "")
    run.communicate()


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes(project, halfway, sent):
    before = project.cells()
    os.killpg(halfway.pid, sent)
    halfway.wait()
    # This waits for the machine lock, so it ends only once the hung measuring process is gone.
    assert project.status()["missing"] == CELLS[1:]
    project.write("go", "")
    project.snakemake()
    assert list(project.cells()) == CELLS
    assert project.cells()[CELLS[0]] == before[CELLS[0]]


@pytest.mark.parametrize("is_orphaned", [True, False])
def test_a_second_run_waits_and_measures_nothing_twice(project, halfway, is_orphaned):
    if is_orphaned:
        halfway.kill()
    second = project.start_snakemake()
    assert any("Waiting for" in line for line in second.stdout)
    project.write("go", "")
    output = second.stdout.read()
    assert second.wait() == 0, output
    assert list(project.cells()) == CELLS
    assert (project.root / "events").read_text() == "1\n2\n"


def test_finished_jobs_leave_no_timers_to_wake_the_scheduler_beside_a_cell(halfway):
    assert psutil.Process(halfway.pid).num_threads() <= 3


def test_snakemakes_own_flags_cannot_touch_a_cell(project):
    project.snakemake()
    before = project.cells()
    for words in (
        ["--forceall"],
        [cell_path(), "--forceall"],
        ["--forcerun", "measure", cell_path()],
        ["results/report.html", "--delete-all-output"],
    ):
        project.snakemake(*words)
        assert project.cells() == before


def test_a_full_disk_loses_nothing(project):
    namespace = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace for a small disk")
    project.configure({"seeds": [1, 2]})
    first, whole = (shlex.join(project.snakemake_command(*w)) for w in ([cell_path()], ["-F"]))
    script = f"""
        set -e
        mkdir results && mount -t tmpfs -o size=4m tmpfs results
        {first}
        cp {cell_path()} before.json
        cat /dev/zero > results/filler || true
        if {whole}; then exit 9; fi
        rm results/filler
        {whole}
        cmp {cell_path()} before.json
        test -s {cell_path(seed=2)}
    """
    output = project.run([*namespace, "sh", "-c", script], 0)
    assert "No space left on device. Stored cells are intact" in output
