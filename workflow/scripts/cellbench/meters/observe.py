"""Runs a measuring process under the meters."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired
from typing import IO

from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.meters import out_of_memory, process
from cellbench.meters.channel import CellFailed, Unable
from cellbench.meters.energy import Span
from cellbench.meters.memory import MIB, HostMemory
from cellbench.meters.monitor import Metered, Monitor
from cellbench.meters.nvml import Gpu

_POLL_SECONDS = 0.05
_CLOSE_POLL_SECONDS = 0.02
_KEPT_LOG_BYTES = 2**16


@dataclass(frozen=True)
class Limits:
    silence_seconds: float
    total_seconds: float | None = None
    memory_mib: int | None = None
    is_polled: bool = True  # reading a process's memory slows it while it loads its libraries


@dataclass(frozen=True)
class Observation:
    findings: Json  # from the process itself
    interpreter: Json
    metered: Metered


def observe(
    program: Program,
    assignment: Json,
    gpus: Sequence[Gpu],
    log: IO[bytes],
    lock_descriptor: int,
    limits: Limits,
) -> Observation:
    monitor = Monitor(gpus, is_external=bool(program.binary))
    is_close = program.binary or limits.memory_mib or monitor.reads_counter
    poll_seconds = _CLOSE_POLL_SECONDS if is_close else _POLL_SECONDS
    marks: list[float | None] = []
    is_metering = False
    with process.start(program, ",".join(gpu.uuid for gpu in gpus), log, lock_descriptor) as child:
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
    return Observation(message["findings"], message["interpreter"], monitor.result(_span(*marks)))


def _span(start: float | None, end: float | None) -> Span | Missing:
    if start is None or end is None:
        return Missing("the program did not mark its timed window")
    return start, end


def _hold_cap(child: process.MeasuringProcess, memory: HostMemory, cap_mib: int) -> None:
    pids = [member.pid for member in child.tree()[child.is_launcher :]]
    if memory.exceeds(pids, cap_mib * MIB):
        child.kill()  # at once: it may take gigabytes more in a second
        raise CellFailed(f"it reached the memory cap of {cap_mib:,} MiB", is_out_of_memory=True)


def messages(
    child: process.MeasuringProcess,
    assignment: Json,
    limits: Limits,
    poll_seconds: Callable[[], float] = lambda: _POLL_SECONDS,
) -> Iterator[Json]:
    """What the process says, with a `poll` event in each silence. Raises CellFailed on a fault."""
    try:
        child.channel.send("assignment", assignment=assignment)
        started = last_heard = time.monotonic()
        while True:
            if limits.total_seconds and time.monotonic() - started > limits.total_seconds:
                raise CellFailed(f"it passed its time limit of {limits.total_seconds / 60:g} min")
            # Workers keep the channel open after a crash, so its end alone does not show one.
            has_ended = child.popen.poll() is not None
            message = child.channel.receive(poll_seconds())
            if message is None:
                if has_ended:
                    break
                if time.monotonic() - last_heard > limits.silence_seconds:
                    raise CellFailed(
                        f"it hung: no progress for {limits.silence_seconds:g} s "
                        "(raise timeout_seconds if it is only slow)"
                    )
                yield {"event": "poll"}
                continue
            if message["event"] == "error":
                raise Unable(message["message"], is_out_of_memory=message["is_out_of_memory"])
            yield message
            if message["event"] == "imports_done":  # until then it may use any core
                child.pin()
            if message["event"] in ("imports_done", "window_closed"):
                child.channel.send("go_on")
            last_heard = time.monotonic()
    except (EOFError, ConnectionError):
        with suppress(TimeoutExpired):
            child.popen.wait(timeout=5)
    raise _explain_end(child)


def _explain_end(child: process.MeasuringProcess) -> Unable:
    status = child.popen.returncode or 0
    printed = log_tail(Path(child.log.name))
    if out_of_memory.may_be_out_of_memory(status) and (
        line := out_of_memory.allocation_message(printed)
    ):
        return Unable(f"it ran out of memory: {line}", is_out_of_memory=True)
    if status < 0:
        return Unable(f"it {out_of_memory.describe_signal(-status)}")
    last_line = printed.strip().rpartition("\n")[2][:300]
    words = f", after: {last_line}" if last_line else ""
    return Unable(f"it ended without a result (exit status {status}){words}")


def log_tail(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - _KEPT_LOG_BYTES))
        return log.read().decode(errors="replace")
