"""Runs a measuring process under the meters."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.identity.footprint import Footprint
from cellbench.measure import process
from cellbench.measure.conversation import POLL_SECONDS, Limits, messages
from cellbench.measure.monitor import Metered, Monitor
from cellbench.meters.energy import Span
from cellbench.meters.memory import MIB, HostMemory
from cellbench.meters.nvml import Gpu
from cellbench.worker.channel import CellFailed

_CLOSE_POLL_SECONDS = 0.02


@dataclass(frozen=True)
class Observation:
    findings: Json  # from the process itself
    interpreter: Json
    metered: Metered
    window: Span | Missing
    footprint: Footprint
    # Of a row in a heat:
    turns: int = 0
    running_share: float = 1  # of the window
    why_unbroken: str = ""


def observe(
    start: Callable[[], AbstractContextManager[process.MeasuringProcess]],
    program: Program,
    assignment: Json,
    gpus: Sequence[Gpu],
    limits: Limits,
) -> Observation:
    monitor = Monitor(gpus, is_external=bool(program.binary))
    is_close = program.binary or limits.memory_mib or monitor.reads_counter
    poll_seconds = _CLOSE_POLL_SECONDS if is_close else POLL_SECONDS
    marks: list[float | None] = []
    is_metering = False
    with start() as child:
        for message in messages(child, assignment, limits, lambda: poll_seconds):
            event = message["event"]
            if event == "result":
                break
            is_metering = is_metering or event == "imports_done"
            if is_metering and (limits.is_polled or event.startswith("window_")):
                monitor.sample(child, event)
            if limits.memory_mib:
                _hold_cap(child, monitor.host_memory, limits.memory_mib)
            if event == "window_closed":
                is_metering, marks = False, message["marks"]
        footprint = child.footprint()
        child.let_exit()
    window = span_of(*marks)
    metered = monitor.result(window)
    return Observation(message["findings"], message["interpreter"], metered, window, footprint)


def span_of(start: float | None, end: float | None) -> Span | Missing:
    if start is None or end is None:
        return Missing("the program did not mark its timed window")
    return start, end


def _hold_cap(child: process.MeasuringProcess, memory: HostMemory, cap_mib: int) -> None:
    pids = [member.pid for member in child.tree()[child.is_launcher :]]
    if memory.exceeds(pids, cap_mib * MIB):
        child.kill()  # at once: it may take gigabytes more in a second
        raise CellFailed(f"it reached the memory cap of {cap_mib:,} MiB", is_out_of_memory=True)
