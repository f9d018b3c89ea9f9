"""Energy and clocks of CUDA cells, with a driver for the engine and NVML faked."""

import os
import signal
from pathlib import Path

import pytest

from cellbench.core.errors import CellbenchError
from cellbench.core.lock import machine_lock_path
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.nvml import Gpu
from support.drivers import configure_drivers, dense_path
from support.project import wait_for

USES_GPU = """
open("processes", "w").write(f"0 {os.getpid()} {2**28}")
import atexit; atexit.register(os.remove, "processes")
"""
WAITS = "open('started', 'w').close(); time.sleep(600)"


@pytest.fixture
def locks(tmp_path):
    (tmp_path / "locks").mkdir()
    return tmp_path / "locks"


@pytest.fixture
def gpu(fake_nvml, locks, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return {**fake_nvml, "FAKE_NVML_LOCKS": str(locks), "FAKE_NVML_PROCESSES": "processes"}


def test_energy_covers_the_marked_window_and_clocks_are_put_back_after_a_failure(
    project, gpu, locks
):
    drivers = {
        "long": USES_GPU + "time.sleep(0.7); seconds = 3",
        "short": USES_GPU + "seconds = 0.5",
        "unmarked": USES_GPU + "fields['TIMED_END_UNIX'] = None",
        "failing": "status = 1",
    }
    configure_drivers(
        project, drivers, device="cuda", lock_clocks={"graphics": 1410, "memory": 5001}
    )
    project.snakemake(*map(dense_path, drivers), ok=False, env=gpu)
    assert list(locks.iterdir()) == []
    long, short, unmarked = (project.record(dense_path(name)) for name in list(drivers)[:3])
    marks = [float(long["samples"]["printed"][f"TIMED_{e}_UNIX"]) for e in ("START", "END")]
    # Over whole seconds the fake's power averages 150 W.
    assert long["metrics"]["energy"]["value"] == pytest.approx(
        150 * (marks[1] - marks[0]), rel=0.01
    )
    assert long["metrics"]["peak_gpu_memory"]["value"] == 256
    assert (long["status"], long["gates"]["clocks"]["passed"]) == ("valid", True)
    assert "graphics clock 1410 MHz, memory clock 5001 MHz" in long["gates"]["clocks"]["detail"]
    assert "50 are needed" in short["metrics"]["energy"]["missing"]
    assert "did not mark" in unmarked["metrics"]["energy"]["missing"]
    assert unmarked["reasons"][0].startswith("GPU clocks not verified")


@pytest.mark.slow
def test_steady_clocks_count_as_locked_whoever_locked_them(project, gpu, locks):
    configure_drivers(project, {"a": USES_GPU + "seconds = 0.6"}, device="cuda")
    project.snakemake(dense_path("a", seed=0), env=gpu)
    (locks / "0").write_text("900")
    project.snakemake(dense_path("a", seed=1), env=gpu)
    project.snakemake(dense_path("a", seed=2), env={**gpu, "FAKE_NVML_THROTTLE": "4"})
    free, locked, throttled = (project.record(dense_path("a", seed=s))["reasons"] for s in range(3))
    assert "the graphics clock moved" in free[0]
    assert locked == []
    assert "throttled by the power cap" in throttled[0]
    assert (locks / "0").read_text() == "900"
    assert " 8. not checkable" in project.cellbench("show", dense_path("a", seed=1))


def test_another_program_on_the_gpu_makes_a_cell_diagnostic(project, gpu):
    shares = 'open("work", "w").write(f"0 {os.getpid()} 20 0 1 80"); seconds = 0.3'
    configure_drivers(project, {"a": USES_GPU + shares}, device="cuda", busy_limit=0.75)
    project.snakemake(dense_path("a"), env={**gpu, "FAKE_NVML_WORK": "work"})
    record = project.record(dense_path("a"))
    reason = "busy machine: other work took 80.0% of the GPU's time during the window (limit 75.0%)"
    assert reason in record["reasons"]
    assert record["provenance"]["load"]["foreign_gpu_shares"] == [pytest.approx(0.8)]


def test_a_lock_that_is_refused_halfway_is_undone(project, gpu, locks):
    configure_drivers(
        project, {"a": ""}, device="cuda", lock_clocks={"graphics": 1410, "memory": 5001}
    )
    output = project.snakemake(dense_path("a"), ok=False, env={**gpu, "FAKE_NVML_NO_ROOT": "1"})
    assert "the memory clock cannot be locked at 5001 MHz" in output
    assert list(locks.iterdir()) == []


def test_the_journal_of_a_lock_that_cannot_be_undone_is_kept():
    journal = Path(f"{machine_lock_path()}.clocks")
    journal.write_text("damaged")
    gpu = Gpu("GPU-absent", "", "")
    with pytest.raises(CellbenchError, match="still locked"), locked_clocks(gpu, {"graphics": 900}):
        pass
    assert journal.read_text() == "damaged"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_clocks_are_put_back_after_a_signal(project, gpu, locks, number):
    configure_drivers(project, {"a": WAITS}, device="cuda", lock_clocks=1410)
    run = project.start_snakemake(env=gpu)
    wait_for((project.root / "started").exists)
    assert (locks / "0").read_text() == "1410"
    os.killpg(run.pid, number)
    run.communicate(timeout=60)
    if number == signal.SIGKILL:
        assert (locks / "0").exists()
        assert "Put back the GPU clocks" in project.cellbench("status", env=gpu)
    assert list(locks.iterdir()) == []
