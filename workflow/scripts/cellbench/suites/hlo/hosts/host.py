"""One host's process. It joins the others, and then does each order that the launcher gives."""

import os
import time
import traceback
from contextlib import suppress

from cellbench.core.spec import Json
from cellbench.meters.cores import choose_cores
from cellbench.suites.hlo.hosts.pulse import Pulse
from cellbench.worker.channel import CellFailed, describe_error
from cellbench.worker.step_times import StepTimes

_PACE_SECONDS = 0.15


def serve() -> None:
    pulse = Pulse()
    assignment = pulse.order()
    try:
        pin(assignment["cores"], assignment["core_count"])
        _work(assignment, pulse)
    except BaseException as error:
        traceback.print_exc()
        pulse.send(error=str(error) if isinstance(error, CellFailed) else describe_error(error))
    pulse.order()  # until the launcher ends it, since its exit would fail the others


def pin(cores: list[int] | None, count: int) -> None:
    if count:
        with suppress(AttributeError):  # which only Linux has
            os.sched_setaffinity(0, cores or choose_cores(count))


def _work(assignment: Json, pulse: Pulse) -> None:
    # Late: the pulse beats while jax loads, and its threads start on this host's cores.
    from cellbench.suites.hlo.hosts import joining
    from cellbench.suites.hlo.runner.stages import WARMUP_RUNS, Stages, explaining_faults

    with explaining_faults(assignment["file"]):
        stages = Stages(assignment)
        pulse.stage = "joining the others"
        joining.join(assignment)
        pulse.stage = "compiling"
        execution, barrier = stages.compile(), joining.barrier()

        def time_runs(count: int, name: str) -> StepTimes:
            times = StepTimes()
            for run in range(count):
                pulse.stage = f"{name} {run + 1}"
                execution.make_ready()
                barrier.run()
                times.add(execution.run, None)
            return times

        run_seconds = min(time_runs(WARMUP_RUNS, "warm-up run").wall_seconds)
        pace = _pace()
        pulse.send(answer={"kind": joining.describe_host(), "run_seconds": run_seconds})
        runs, stalled_seconds = pulse.order()["runs"], pulse.stalled_seconds
        times = time_runs(runs, "run")
        peak_mib = pulse.peak_mib()
        pulse.send(answer={"wall_seconds": times.wall_seconds, "cpu_seconds": times.cpu_seconds})
        pulse.order()
        pulse.stage = "its checks"
        own = {"pace": (pace + _pace()) / 2, "peak_host_memory_mib": peak_mib}
        own["stalled_seconds"] = pulse.stalled_seconds - stalled_seconds
        findings = stages.findings(execution)
        findings["metrics"]["peak_host_memory"] = peak_mib
        findings["samples"]["host"] = own
        pulse.send(answer=findings)


def _pace() -> float:
    """Rounds of a fixed loop in a second, which no other host can hold up."""
    started, rounds = time.monotonic(), 0
    while (seconds := time.monotonic() - started) < _PACE_SECONDS:
        sum(range(1000))
        rounds += 1
    return rounds / seconds
