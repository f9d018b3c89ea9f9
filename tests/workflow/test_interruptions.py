"""Whatever happens to a run, the same command finishes it, and no stored cell changes."""

import os
import shlex
import signal
import subprocess
from contextlib import suppress

import psutil
import pytest

from support.project import BIN, wait_for

# Seed 2 waits for a file, so that a test can act while it is being measured.
FUNCTION = """
    import pathlib, time

    def build(context):
        with open("events", "a") as events:
            events.write(f"{context.seed}\\n")
        while context.seed == 2 and not pathlib.Path("go").exists():
            time.sleep(0.01)
        return lambda: None
"""
CELLS = [f"results/custom/python/wait/seed{seed}/batch1.json" for seed in (1, 2)]


def configure(project, seeds):
    project.write("mine.py", FUNCTION)
    custom = {"recipes": {"wait": "mine.py:build"}, "seeds": seeds, "seconds": 0}
    project.configure(families=["custom"], custom=custom)


@pytest.fixture
def halfway(project):
    """A run that has stored its first cell and is inside its second."""
    configure(project, [1, 2])
    events = project.write("events", "")
    run = project.start_snakemake(*CELLS)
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
    project.snakemake(*CELLS)
    assert list(project.cells()) == CELLS
    assert project.cells()[CELLS[0]] == before[CELLS[0]]


def end_and_wait(run, sent):
    """Only that process gets the signal, as from CI, and all that it started must go."""
    members = psutil.Process(run.pid).children(recursive=True)
    run.send_signal(sent)
    output = run.communicate(timeout=120)[0]
    wait_for(lambda: not any(map(is_alive, members)))
    assert "Traceback" not in output, output


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


@pytest.mark.parametrize("sent", [signal.SIGTERM, signal.SIGKILL])
def test_the_jobs_end_with_snakemake(project, halfway, sent):
    end_and_wait(halfway, sent)
    assert halfway.returncode != 0 and project.status()["missing"] == CELLS[1:]


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_short_command_that_is_adding_seeds_ends_when_it_is_told_to(project, tmp_path, sent):
    waits = FUNCTION.replace('"events"', repr(str(events := tmp_path / "events")))
    project.write("mine.py", waits)
    project.commit()
    words = ["against", "HEAD", "--bench", "mine.py:build", "--set", "custom={seeds: [1]}"]
    run = project.start([BIN / "cellbench", *words])
    wait_for(lambda: events.exists() and "2" in events.read_text())
    end_and_wait(run, sent)
    assert run.returncode == (-9 if sent == signal.SIGKILL else 128 + sent)
    project.cellbench("gate", ".cellbench/against", status=3)


def test_a_second_run_waits_and_measures_nothing_twice(project, halfway):
    second = project.start_snakemake(*CELLS)
    assert any("Waiting for" in line for line in second.stdout)
    project.write("go", "")
    output = second.stdout.read()
    assert second.wait() == 0, output
    assert list(project.cells()) == CELLS
    assert (project.root / "events").read_text() == "1\n2\n"


@pytest.mark.slow
@pytest.mark.parametrize("sent", [signal.SIGTSTP, signal.SIGSTOP])
def test_a_peak_that_falls_into_a_pause_is_not_lost(project, sent):
    configure(project, [1])
    swells = """
        import os, pathlib, time

        def build(context):
            pathlib.Path("started").write_text(str(os.getpid()))
            while not pathlib.Path("go").exists():
                time.sleep(0.01)
            held = b"x" * 300 * 2**20
            time.sleep(0.5)
            del held
            pathlib.Path("shrunk").touch()
            return lambda: None
    """
    project.write("mine.py", swells)
    started = project.write("started", "")
    # A group of its own in this session, as a shell's job has. Another would ignore Ctrl-Z.
    run = subprocess.Popen(project.snakemake_command(CELLS[0]), cwd=project.root, process_group=0)
    wait_for(started.read_text)
    first = int(started.read_text())
    os.killpg(run.pid, sent)
    try:
        project.write("go", "")
        is_ended = sent == signal.SIGTSTP
        wait_for(lambda: not psutil.pid_exists(first) or (project.root / "shrunk").exists())
        assert psutil.pid_exists(first) != is_ended
    finally:
        os.killpg(run.pid, signal.SIGCONT)
    assert run.wait() == 0
    assert project.record(CELLS[0])["metrics"]["peak_host_memory"]["value"] > 300


def test_finished_jobs_leave_no_timers_to_wake_the_scheduler_beside_a_cell(halfway):
    assert psutil.Process(halfway.pid).num_threads() <= 3


@pytest.mark.slow
def test_snakemakes_own_flags_cannot_touch_a_cell(project):
    configure(project, [1])
    project.snakemake(CELLS[0])
    before = project.cells()
    for words in (
        ["--forceall"],
        [CELLS[0], "--forceall"],
        ["--forcerun", "measure", CELLS[0]],
        ["results/report.html", "--delete-all-output"],
    ):
        project.snakemake(*words)
        assert project.cells() == before


@pytest.mark.slow
def test_the_compare_and_plot_targets_do_not_pass_off_an_earlier_runs_files(project):
    configure(project, [1])
    project.snakemake()
    configure(project, [1, 3])
    project.snakemake("compare")
    assert "seed3/batch1.json" in (project.results / "custom/cells.csv").read_text()
    configure(project, [1, 3, 4])
    project.snakemake("plot")
    assert "seed4/batch1.json" in (project.results / "report.html").read_text()


@pytest.mark.slow
def test_a_full_disk_loses_nothing(project):
    namespace = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*namespace, "true"], capture_output=True).returncode:
        pytest.skip("no mount namespace for a small disk")
    configure(project, [1, 2])
    project.write("go", "")
    first, whole = (shlex.join(project.snakemake_command(*w)) for w in ([CELLS[0]], ["-F"]))
    script = f"""
        set -e
        mkdir results && mount -t tmpfs -o size=4m tmpfs results
        {first}
        cp {CELLS[0]} before.json
        cat /dev/zero > results/filler || true
        if {whole}; then exit 9; fi
        rm results/filler
        {whole}
        cmp {CELLS[0]} before.json
        test -s {CELLS[1]}
    """
    output = project.run([*namespace, "sh", "-c", script], 0)
    assert "No space left on device. Stored cells are intact" in output
