"""Locks a GPU's clocks for one cell, and puts them back however the job ends.

A journal beside the machine's lock lists what is locked. It outlives `kill -9`, so the next
command can finish the job.
"""

import json
import os
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cellbench.core.errors import CellbenchError
from cellbench.core.metrics import Missing
from cellbench.meters import nvml
from cellbench.meters.clocks import TOLERANCE_MHZ
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.lock import is_measuring, machine_lock_path

_IDLE_WAIT_SECONDS = 10
_ENDING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


@contextmanager
def locked_clocks(gpu: nvml.Gpu | None, targets_mhz: dict[str, int]) -> Iterator[None]:
    """Call it under the machine's exclusive lock."""
    if not _restore() and gpu and targets_mhz:  # its journal must not be overwritten
        raise CellbenchError(f"the GPU clocks in {_journal()} are still locked. Reset them first")
    if gpu is None or not targets_mhz or _is_held_already(gpu, targets_mhz):
        yield
        return
    handlers = {number: signal.signal(number, _interrupt) for number in _ENDING_SIGNALS}
    try:
        locked: list[str] = []
        for clock, mhz in targets_mhz.items():
            _write_journal(gpu, [*locked, clock])
            if refusal := gpu.lock_clock(clock, mhz):
                _write_journal(gpu, locked)
                raise CellbenchError(
                    f"the {clock} clock cannot be locked at {mhz} MHz ({refusal.reason}). "
                    + _remedy(clock, refusal)
                )
            locked.append(clock)
        yield
    finally:
        for number in handlers:  # a second Ctrl-C must not cut this short
            signal.signal(number, signal.SIG_IGN)
        is_restored = _restore()
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if not is_restored:
        raise CellbenchError("the GPU's clocks could not be put back")


def restore_abandoned_clocks() -> None:
    if _journal().exists() and not is_measuring() and _restore():
        print("Put back the GPU clocks that a killed run left locked.", file=sys.stderr)


def _remedy(clock: str, refusal: nvml.Refusal) -> str:
    if refusal.needs_root:
        return "That needs root. Or lock it yourself with nvidia-smi, and remove lock_clocks"
    if refusal.is_unsupported:
        return (
            f"This GPU has no such lock, even for root. Remove the {clock} clock from lock_clocks"
        )
    return "Choose one from: nvidia-smi --query --display=SUPPORTED_CLOCKS"


def _interrupt(*_: object) -> None:
    raise KeyboardInterrupt


def _is_held_already(gpu: nvml.Gpu, targets_mhz: dict[str, int]) -> bool:
    """NVML cannot read a lock, so none is replaced. A locked GPU is one that never idles."""
    deadline = time.monotonic() + _IDLE_WAIT_SECONDS
    while not isinstance(state := gpu.clock_state(), Missing) and not state.is_idle:
        if time.monotonic() < deadline:
            time.sleep(0.1)
        elif all(abs(state.mhz[name] - mhz) <= TOLERANCE_MHZ for name, mhz in targets_mhz.items()):
            return True
        else:
            raise CellbenchError(
                f"the GPU stays at {state.mhz['graphics']} MHz, so another program uses it or has "
                "locked its clocks. End that or reset them (nvidia-smi -rgc), or remove lock_clocks"
            )
    return False


def _journal() -> Path:
    return Path(f"{machine_lock_path()}.clocks")


def _write_journal(gpu: nvml.Gpu, clocks: list[str]) -> None:
    replace_file(_journal(), encode_json({"uuid": gpu.uuid, "clocks": clocks}))


def _restore() -> bool:
    """Whether nothing is left locked."""
    journal = _journal()
    try:
        if journal.stat().st_uid not in (0, os.getuid()):  # anyone can write to /tmp
            return False
        entry = json.loads(journal.read_bytes())
        uuid, clocks = str(entry["uuid"]), [c for c in nvml.CLOCKS if c in entry["clocks"]]
    except FileNotFoundError:
        return True
    except (OSError, ValueError, KeyError, TypeError):
        refusals = [Missing("its journal is damaged")]
    else:
        gpu = nvml.find_gpu(uuid)
        refusals = (
            [gpu] if isinstance(gpu, Missing) else [*filter(None, map(gpu.reset_clock, clocks))]
        )
    if refusals:
        print(
            f"Warning: the GPU clocks that cellbench locked cannot be put back "
            f"({refusals[0].reason}). As root, run nvidia-smi -rgc and nvidia-smi -rmc, "
            f"then delete {journal}.",
            file=sys.stderr,
        )
        return False
    journal.unlink(missing_ok=True)
    return True
