"""What a measuring process says, and why it fell silent."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import TimeoutExpired

from cellbench.core.spec import Json
from cellbench.meters import out_of_memory, process
from cellbench.meters.channel import CellFailed, Unable

POLL_SECONDS = 0.05
_KEPT_LOG_BYTES = 2**16


@dataclass(frozen=True)
class Limits:
    silence_seconds: float
    total_seconds: float | None = None
    memory_mib: int | None = None
    is_polled: bool = True  # reading a process's memory slows it while it loads its libraries


def messages(
    child: process.MeasuringProcess,
    assignment: Json,
    limits: Limits,
    poll_seconds: Callable[[], float] = lambda: POLL_SECONDS,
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
