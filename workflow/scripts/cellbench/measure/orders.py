"""The turns of a pair. Both sides get the same, as a turn's first step finds cold caches."""

import math
import statistics
from dataclasses import dataclass, field, replace

from cellbench.worker.messages import Turn, WindowOpened

_TURN_SECONDS = 0.0007  # a shared core changes its speed within milliseconds
_FEWEST_ROUNDS, _MOST_ROUNDS, _SECONDS_FOR_FEWEST = 4, 10_000, 0.5
_STEPS_FOR_RARE_STALLS = 400
# Up to here, more turns sharpen a ratio more cheaply than more seeds do.
_ENOUGH_ERROR, _MOST_SECONDS_FOR_PRECISION = 0.0125, 0.75


@dataclass
class Orders:
    turn: Turn
    least_turns: int  # of each side; a round has two of each
    most_turns: int
    seconds: tuple[list[float], list[float]] = field(default_factory=lambda: ([], []))  # by side
    _last: int | None = None

    def next_for(self, side: int) -> Turn:
        """Only the ratio's scatter decides when to stop, and never its value."""
        index = len(self.seconds[side])
        may_end = index + 1 in range(self.least_turns, index + 2, 2)
        if may_end and index == len(self.seconds[1 - side]):  # the other side then follows
            is_enough = index + 1 >= self.most_turns or self._error() <= _ENOUGH_ERROR
            self._last = index if is_enough else None
        return replace(self.turn, is_last=index == self._last)

    def _error(self) -> float:
        """The standard error of the rounds' interquartile mean."""
        logs = round_logs(*(own[: len(own) // 2 * 2] for own in self.seconds))
        if len(logs) < 2:
            return 0
        cut = len(logs) // 4
        clipped = [min(max(one, logs[cut]), logs[-1 - cut]) for one in logs]
        return statistics.stdev(clipped) * math.sqrt(len(logs)) / (len(logs) - 2 * cut)


def round_logs(baseline: list[float], candidate: list[float]) -> list[float]:
    """The log of the ratio in each round of four turns, in rising order."""
    return sorted(
        math.log(max(sum(candidate[at : at + 2]), 1e-12) / max(sum(baseline[at : at + 2]), 1e-12))
        for at in range(0, len(baseline), 2)
    )


def orders_for(offers: list[WindowOpened], seconds: float, stall_seconds: float) -> Orders | None:
    """`seconds` are of both sides, and `stall_seconds` of one."""
    if not all(offer.turns_by == "steps" for offer in offers):
        return None
    costs_seconds = [offer.step_seconds for offer in offers]
    cost_seconds, seconds = max(costs_seconds), max(seconds, 2 * offers[0].least_seconds)
    for_stalls = min(_STEPS_FOR_RARE_STALLS, stall_seconds / cost_seconds)
    wanted = max(offers[0].least_steps, seconds / sum(costs_seconds), for_stalls)
    steps = max(round(_TURN_SECONDS / cost_seconds), math.ceil(wanted / 2 / _MOST_ROUNDS))
    fewest = min(_FEWEST_ROUNDS, math.ceil(_SECONDS_FOR_FEWEST / cost_seconds))
    turns = 2 * max(fewest, math.ceil(wanted / 2 / steps))
    if any(offer.why_unbroken for offer in offers):
        return Orders(Turn(samples=turns, steps_per_sample=steps), 1, 1)
    most_turns = int(_MOST_SECONDS_FOR_PRECISION / steps / cost_seconds)
    return Orders(Turn(samples=1, steps_per_sample=steps), turns, most_turns)
