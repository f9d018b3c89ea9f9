"""A step that is repeated at almost no cost of its own, so that one of 50 ns is timed truly."""

import functools
import itertools
import keyword
import statistics
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from cellbench.worker import clock

_IN_A_ROW = 20  # calls for each turn of the loop
_LOOP = """
{kind}def loop(count, function, {names}):
    for _ in repeat(None, count // {in_a_row}):
        {calls}
    for _ in repeat(None, count % {in_a_row}):
        {call}
"""


class Call:
    pauses_gc = False  # while it is timed
    tells_seconds = False  # whether it times itself, and returns that

    def __init__(
        self,
        function: Callable[..., Any],
        arguments: Sequence[object] = (),
        keywords: Mapping[str, object] = {},
        run: Callable[[Any], Any] | None = None,
    ) -> None:
        """`run` drives a coroutine, where the function's result is to be awaited."""
        self._once = functools.partial(function, *arguments, **keywords)
        self.bare = None if run else self._once  # where a call needs nothing around it
        self._run = run or (lambda result: result)
        plain = {k: v for k, v in keywords.items() if k.isidentifier() and not keyword.iskeyword(k)}
        values = [
            *arguments,
            *plain.values(),
            {k: v for k, v in keywords.items() if k not in plain},
        ]
        names = [f"value{at}" for at in range(len(values))]
        given = [*names[: len(arguments)], *map("{}={}".format, plain, names[len(arguments) :])]
        given += [f"**{names[-1]}"] if values[-1] else []
        call = f"{'await ' * bool(run)}function({', '.join(given)})"
        calls, kind = "; ".join([call] * _IN_A_ROW), "async " * bool(run)
        source = _LOOP.format(
            kind=kind, names=", ".join(names), in_a_row=_IN_A_ROW, calls=calls, call=call
        )
        scope: dict[str, Any] = {"repeat": itertools.repeat}
        exec(compile(source, "<cellbench loop>", "exec"), scope)
        self._loop, self._values = scope["loop"], (function, *values)
        self.own_seconds = statistics.median(self.time_nothing() for _ in range(51))

    def __call__(self) -> Any:
        return self._run(self._once())

    def repeat(self, count: int) -> None:
        self._run(self._loop(count, *self._values))

    def time_nothing(self) -> float:
        started = clock.wall_seconds()
        self.repeat(0)
        return clock.wall_seconds() - started
