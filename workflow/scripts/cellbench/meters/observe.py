"""Runs a measuring process under the meters. They stay outside it, off its interpreter lock."""

import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from subprocess import TimeoutExpired
from typing import IO

from cellbench.core.metrics import Reading
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.meters import process
from cellbench.meters.load import Load, load_between, take_snapshot
from cellbench.meters.memory import GpuMemory, HostMemory
from cellbench.meters.nvml import Gpu

_POLL_SECONDS = 0.05
_TREE_REFRESH_SECONDS = 0.5


class CellFailed(Exception):
    """The measuring process gave no result."""


@dataclass(frozen=True)
class Observation:
    findings: Json  # from the process itself
    interpreter: Json
    readings: dict[str, Reading]
    load: Load


def observe(
    program: Program,
    assignment: Json,
    gpu: Gpu | None,
    log: IO[bytes],
    lock_descriptor: int,
    timeout_seconds: float,
) -> Observation:
    meters = (HostMemory(), GpuMemory(gpu))
    snapshots = []
    is_metering, tree, tree_due = False, [], 0.0
    with process.start(program, gpu.uuid if gpu else None, log, lock_descriptor) as child:
        for message in messages(child, assignment, timeout_seconds):
            event = message["event"]
            if event == "result":
                break
            is_metering = is_metering or event == "imports_done"
            if not is_metering:
                continue
            is_edge = event in ("window_opened", "window_closed")
            if is_edge or time.monotonic() > tree_due:
                tree, tree_due = child.tree(), time.monotonic() + _TREE_REFRESH_SECONDS
            if is_edge:
                snapshots.append(take_snapshot(tree))
            for meter in meters:
                meter.sample([member.pid for member in tree], is_last=event == "window_closed")
            is_metering = event != "window_closed"
    return Observation(
        findings=message["findings"],
        interpreter=message["interpreter"],
        readings={name: value for meter in meters for name, value in meter.readings().items()},
        load=load_between(*snapshots),
    )


def messages(
    child: process.MeasuringProcess, assignment: Json, timeout_seconds: float
) -> Iterator[Json]:
    """What the process says, with a `poll` event in each silence. Raises CellFailed on a fault."""
    try:
        child.channel.send("assignment", assignment=assignment)
        last_heard = time.monotonic()
        while True:
            # Workers keep the channel open after a crash, so its end alone does not show one.
            has_ended = child.popen.poll() is not None
            message = child.channel.receive(_POLL_SECONDS)
            if message is None:
                if has_ended:
                    break
                if time.monotonic() - last_heard > timeout_seconds:
                    raise CellFailed(
                        f"it hung: no progress for {timeout_seconds:g} s "
                        "(raise timeout_seconds if it is only slow)"
                    )
                yield {"event": "poll"}
                continue
            if message["event"] == "error":
                raise CellFailed(message["message"])
            yield message
            if message["event"] in ("imports_done", "window_closed"):
                child.channel.send("go_on")
            last_heard = time.monotonic()
    except (EOFError, ConnectionError):
        with suppress(TimeoutExpired):
            child.popen.wait(timeout=5)
    raise CellFailed(_describe_end(child.popen.returncode))


def _describe_end(status: int | None) -> str:
    if status is not None and status < 0:
        return f"it crashed with signal {-status} ({signal.strsignal(-status)})"
    return f"it ended without a result (exit status {status})"
