"""Whether a step can gain from the pause between its turns, as a rate limiter does.

Only a step that sleeps or reads a clock can. A busy machine makes no step do either.
"""

import resource
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Literal

from cellbench.worker import clock

_CLOCKS = ("time", "monotonic", "perf_counter", "clock_gettime")
_CLOCK_CALLS = {*_CLOCKS, *(f"{name}_ns" for name in _CLOCKS), "datetime.now", "datetime.utcnow"}
_MOST_READINGS, _MOST_READING_SHARE = 20, 0.1  # of its calls to native functions
# Handing work to another thread takes some sleep too.
_MOST_ASLEEP_SHARE, _LEAST_ASLEEP_SECONDS = 0.1, 0.001

_excused_sleeps = 0


def of_a_clock(step: Callable[[], object]) -> Literal["", "reads", "watches"]:
    """Takes one step. It watches a clock if it sleeps by one, or does little but read it."""
    calls = Counter[str]()

    def follow(frame: FrameType, event: str, function: Any) -> None:
        # An event loop's own readings matter only if it then waits.
        if event == "c_call" and frame.f_globals.get("__name__") != "asyncio.base_events":
            calls[function.__qualname__] += 1

    earlier = sys.getprofile()
    sys.setprofile(follow)
    try:
        step()
    finally:
        sys.setprofile(earlier)
    readings = sum(calls[name] for name in _CLOCK_CALLS)
    if calls["sleep"] or readings > max(_MOST_READINGS, _MOST_READING_SHARE * calls.total()):
        return "watches"
    return "reads" if readings else ""


@contextmanager
def of_sleep(*, is_wanted: bool) -> Iterator[list[str]]:
    """The list gains the reason, if there is one."""
    signs: list[str] = []
    if not is_wanted:
        yield signs
        return
    awake_seconds = clock.awake_seconds()
    sleeps, started = _sleeps(), clock.real_seconds()
    yield signs
    seconds = clock.real_seconds() - started
    if _sleeps() > sleeps:  # or else others have taken the time that it lacks
        asleep_seconds = seconds - (clock.awake_seconds() - awake_seconds)
        if asleep_seconds > max(_MOST_ASLEEP_SHARE * seconds, _LEAST_ASLEEP_SECONDS):
            signs.append("it waits for part of its time")


def excused(set_up: Callable[[], object]) -> Callable[[], None]:
    """A set-up is not timed, so it may wait as it likes."""

    def run() -> None:
        global _excused_sleeps
        before = _sleeps()
        set_up()
        _excused_sleeps += _sleeps() - before

    return run


def _sleeps() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw - _excused_sleeps
