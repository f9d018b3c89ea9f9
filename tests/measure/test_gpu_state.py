"""Energy and clocks of CUDA cells, with a driver for the engine and NVML faked."""

import os
import signal
from pathlib import Path

import pytest

from cellbench.core.errors import BadInput, CellbenchError
from cellbench.meters.clock_lock import locked_clocks
from cellbench.meters.nvml import Gpu
from cellbench.storage.lock import machine_lock_path
from support.drivers import USES_GPU, WAITS, configure_drivers, dense_path
from support.project import MEASURE, wait_for


@pytest.mark.heavy
def test_energy_covers_the_marked_window_and_clocks_are_put_back_after_a_failure(
    project, fake_gpu, locks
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
    project.measure_under(fake_gpu)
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
    assert "raise epochs to" in short["notes"][-1]
    assert long["notes"] == short["notes"][:-1]
    assert "did not mark" in unmarked["metrics"]["energy"]["missing"]
    assert unmarked["reasons"][0].startswith("GPU clocks not verified")


def test_another_program_on_the_gpu_makes_a_cell_diagnostic(project, fake_gpu):
    shares = 'open("work", "w").write(f"0 {os.getpid()} 20 0 1 80"); seconds = 0.3'
    configure_drivers(project, {"a": USES_GPU + shares}, device="cuda", busy_limit=0.75)
    project.measure_under({**fake_gpu, "FAKE_NVML_WORK": "work"})
    record = project.record(dense_path("a"))
    reason = "busy machine: other work took 80.0% of the GPU's time during the window (limit 75.0%)"
    assert reason in record["reasons"]
    assert record["provenance"]["load"]["foreign_gpu_shares"] == [pytest.approx(0.8)]


def test_a_lock_that_is_refused_halfway_is_undone(project, fake_gpu, locks):
    configure_drivers(
        project, {"a": ""}, device="cuda", lock_clocks={"graphics": 1410, "memory": 5001}
    )
    output = project.measure_under({**fake_gpu, "FAKE_NVML_NO_ROOT": "1"})
    assert "the memory clock cannot be locked at 5001 MHz" in output
    assert list(locks.iterdir()) == []


def test_the_journal_of_a_lock_that_cannot_be_undone_is_kept():
    journal = Path(f"{machine_lock_path()}.clocks")
    journal.write_text("damaged")
    gpu = Gpu("GPU-absent", "", "")
    with pytest.raises(CellbenchError, match="still locked"), locked_clocks(gpu, {"graphics": 900}):
        pass
    assert journal.read_text() == "damaged"


def test_the_next_command_puts_back_the_clocks_that_a_killed_run_has_left(project, fake_gpu, locks):
    configure_drivers(project, {"a": WAITS}, device="cuda", lock_clocks=1410)
    run = project.start(MEASURE, fake_gpu)
    wait_for((project.root / "started").exists)
    os.killpg(run.pid, signal.SIGKILL)
    run.communicate(timeout=60)
    assert (locks / "0").read_text() == "1410"
    assert "Put back the GPU clocks" in project.cellbench("status", env=fake_gpu)
    assert list(locks.iterdir()) == []


@pytest.mark.heavy
def test_cuda_never_falls_back_to_the_cpu(project, fake_nvml, monkeypatch):
    project.configure(device="cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(BadInput, match="needs a GPU"):
        project.measure()
    output = project.measure_under({**fake_nvml, "CUDA_VISIBLE_DEVICES": "0"})
    assert "cannot use the GPU" in output
    assert project.cells() == {}
