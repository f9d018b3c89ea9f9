"""What a runner hands over to be measured."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cellbench.core.spec import Json


@dataclass(frozen=True)
class Benchmark:
    name: str
    function: Callable[..., Any]
    arguments: Sequence[object] = ()
    keywords: Mapping[str, object] = field(default_factory=dict)
    make_ready: Callable[[], object] | None = None  # before each call, untimed
    metrics: Callable[[], Json] = dict  # its own, which are read after the first call
    output: Callable[[], object] | None = None  # where that is not the function's result
    is_command: bool = False
    pauses_gc: bool = False  # while it is timed, as under its own tool
    tells_seconds: bool = False  # whether it times itself, and returns that
    keep_times: Callable[[list[float]], object] = len  # given the seconds of a call, by sample


Measure = Callable[[Benchmark], object]  # it gives the first call's result


class Skipped(Exception):
    """The benchmark says itself that it does not run here."""


def run_coroutine(awaitable: Any) -> Any:
    return _event_loop().run_until_complete(awaitable)


@functools.cache
def _event_loop() -> Any:
    """One for the set-up and all the steps, so that a connection stays usable."""
    import asyncio  # late: its memory would count as every benchmark's

    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    return loop
