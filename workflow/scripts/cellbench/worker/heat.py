"""A measuring process's part in a heat, where the job stops it between its turns.

The two share a board of numbers. From it the process keeps a clock that stands still while it is
stopped. On it the process leaves evidence of waits, which would go on while it is stopped.
Outside a heat, nothing here does anything.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from cellbench.worker import clock

Result = TypeVar("Result")

STOPPED_SECONDS, EXPECTED_SECONDS, IS_USERS_CODE, READS_CLOCK, ACCOUNTS = range(5)
_MOST_ACCOUNTS = 1025  # one for each process that works: its seconds at work, and of those asleep
BOARD_BYTES = 8 * (ACCOUNTS + 2 * _MOST_ACCOUNTS)

_CLOCKS = ("time", "monotonic", "perf_counter", "clock_gettime", "sleep")
_CLOCK_CALLS = {*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS), "datetime.now", "datetime.utcnow"}
_raw_seconds = partial(time.perf_counter)

path: str | None = None  # of the board
_board: Any = None


def open_board(file: str) -> Any:
    import mmap  # late: its memory would count as the benchmark's

    with Path(file).open("r+b") as stream:
        return memoryview(mmap.mmap(stream.fileno(), BOARD_BYTES)).cast("d")


def join(file: str | None) -> None:
    global path, _board
    if file and not path:
        path, _board = file, open_board(file)
        clock.wall_seconds = partial(_running_seconds)


def _running_seconds() -> float:
    while True:
        stopped_seconds: float = _board[STOPPED_SECONDS]
        now = _raw_seconds()
        if stopped_seconds == _board[STOPPED_SECONDS]:  # or it was stopped between the two
            return now - stopped_seconds


def expect(window_seconds: float) -> None:
    """The job shares out the turns so that all the windows end together."""
    if path:
        _board[EXPECTED_SECONDS] = window_seconds


def probe(call: Callable[[], Result]) -> Result:
    """Notes whether the user's code looks at a clock, as a rate limiter or a busy wait does."""
    if not (path and _board[IS_USERS_CODE]):
        return call()

    def follow(_: object, event: str, function: Any) -> None:
        if event == "c_call" and function.__qualname__ in _CLOCK_CALLS:
            _board[READS_CLOCK] = 1

    earlier = sys.getprofile()
    sys.setprofile(follow)
    try:
        return call()
    finally:
        sys.setprofile(earlier)


@contextmanager
def at_work(worker: int | None = None) -> Iterator[None]:
    """Around work that should never sleep: a whole window, or one batch of a loader's worker."""
    if not path:
        yield
        return
    awake_seconds, started = _awake_seconds(worker), _running_seconds()
    yield
    work_seconds = _running_seconds() - started
    at = ACCOUNTS + 2 * (0 if worker is None else 1 + worker % (_MOST_ACCOUNTS - 1))
    _board[at] += work_seconds
    _board[at + 1] += max(0, work_seconds - (_awake_seconds(worker) - awake_seconds))


def _awake_seconds(worker: int | None) -> float:
    """On a core, or in the queue for one. Listing its threads would slow a worker."""
    threads = Path("/proc/self/task").iterdir() if worker is None else [Path("/proc/thread-self")]
    queued_ns = 0
    for thread in threads:
        with suppress(OSError):  # it has just ended
            queued_ns += int((thread / "schedstat").read_bytes().split()[1])
    times = os.times()
    return clock.cpu_seconds() + times.children_user + times.children_system + queued_ns / 1e9
