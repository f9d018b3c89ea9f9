"""The GPU's clocks over whole runs, with a driver for the engine and NVML faked."""

import os
import signal

import pytest

from support.drivers import USES_GPU, WAITS, configure_drivers, dense_path
from support.project import wait_for


@pytest.mark.slow
def test_steady_clocks_count_as_locked_whoever_locked_them(project, fake_gpu, locks):
    configure_drivers(project, {"a": USES_GPU + "seconds = 0.6"}, device="cuda")
    project.snakemake(dense_path("a", seed=0), env=fake_gpu)
    (locks / "0").write_text("900")
    project.snakemake(dense_path("a", seed=1), env=fake_gpu)
    project.snakemake(dense_path("a", seed=2), env={**fake_gpu, "FAKE_NVML_THROTTLE": "4"})
    free, locked, throttled = (project.record(dense_path("a", seed=s))["reasons"] for s in range(3))
    assert "the graphics clock moved" in free[0]
    assert locked == []
    assert "throttled by the power cap" in throttled[0]
    assert (locks / "0").read_text() == "900"
    assert " 8. not checkable" in project.cellbench("show", dense_path("a", seed=1))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_clocks_are_put_back_after_a_signal(project, fake_gpu, locks, number):
    configure_drivers(project, {"a": WAITS}, device="cuda", lock_clocks=1410)
    run = project.start_snakemake(env=fake_gpu)
    wait_for((project.root / "started").exists)
    assert (locks / "0").read_text() == "1410"
    os.killpg(run.pid, number)
    run.communicate(timeout=60)
    assert list(locks.iterdir()) == []
