"""Finds the commit that changed a benchmark's cost. Each step is a pair against the first."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from cellbench.analysis.intervals import mean_ratio
from cellbench.core.settling import Question, settle
from cellbench.core.spec import Json

# The ratio of the second commit's cost to the first's for a seed, or None if either cannot run.
Compare = Callable[[int, int, int], float | None]
_LOOKS = (3, 5, 8, 12, 17, 26)
_STEP_ERROR_RATE = 0.01
_FRESH_SEED = 1000
_CONFIRMING_LOOKS = (5, 8, 12, 17, 26)
_MOST_OF_THE_LOSS = 2 / 3


@dataclass(frozen=True)
class Finding:
    culprit: int | None
    span: tuple[int, int]  # the last good commit that runs, and the first bad one
    ratio: tuple[float, float, float] | None  # between those two, on fresh seeds
    skipped: list[int]


def bisect(last: int, loss: float, compare: Compare) -> Finding:
    """Commit 0 is good, and commit `last` costs `loss` times as much. Below 1, that is a gain."""
    good, bad, skipped = 0, last, list[int]()
    while between := [at for at in range(good + 1, bad) if at not in skipped]:
        middle = min(between, key=lambda at: abs(2 * at - good - bad))
        found = _estimate(partial(compare, 0, middle), 1, _LOOKS, math.sqrt(loss), _STEP_ERROR_RATE)
        if found is None:
            skipped.append(middle)
        elif _share(found[0], loss) > 1 / 2:
            bad = middle
        else:
            good = middle
    most = loss**_MOST_OF_THE_LOSS
    rate = 0.05 / len(_CONFIRMING_LOOKS)
    found = _estimate(partial(compare, good, bad), _FRESH_SEED, _CONFIRMING_LOOKS, most, rate)
    is_guilty = found and _holds_most(*found, loss) and bad == good + 1
    return Finding(bad if is_guilty else None, (good, bad), found, sorted(skipped))


def _share(ratio: float, loss: float) -> float:
    return math.log(ratio) / math.log(loss)


def _holds_most(ratio: float, low: float, high: float, loss: float) -> bool:
    return _share(ratio, loss) > _MOST_OF_THE_LOSS and not low <= 1 <= high


def _estimate(
    ratio_of: Callable[[int], float | None],
    first_seed: int,
    looks: Sequence[int],
    line: float,
    error_rate: float,
) -> tuple[float, float, float] | None:
    """Seeds are added until the interval lies on one side of the line."""
    ratios: list[float] = []

    def take_seed(index: int, _: str) -> bool:
        ratios.extend(filter(None, [ratio_of(first_seed + index)]))
        return len(ratios) > index

    def is_decided(_: int) -> bool:
        low, high = mean_ratio(ratios, error_rate)[1:]
        return not low <= line <= high

    settle([question := Question(looks, take_seed, is_decided)])
    mean, low, high = map(float, mean_ratio(ratios, error_rate))
    return None if question.failures else (mean, low, high)


def describe(found: Json, loss: float) -> str:
    """Of an entry of bisect.json."""
    good, bad = (name[:12] for name in found["between"])
    ratio, low, high = found["ratio"], found["low"], found["high"]
    if ratio is None:
        return f"no commit is named, as {bad} could not be measured against its parent."
    change = f"{ratio - 1:+.1%} ({low - 1:+.1%} to {high - 1:+.1%}) on fresh seeds"
    count = len(found["skipped"])
    skipped = f" {count} commit(s) did not build or run, and were skipped." if count else ""
    if found["commit"] or found["is_uncommitted"]:
        who = f"{bad} ({found['subject']})" if found["commit"] else "your uncommitted work"
        verb = "costs" if loss > 1 else "brings"
        return f"{who} {verb} {change}, against the commit before.{skipped}"
    what = "loss" if loss > 1 else "gain"
    if _holds_most(ratio, low, high, loss):
        return f"the {what} of {change} lies after {good} and up to {bad}.{skipped}"
    return (
        f"the {what} of {loss - 1:+.1%} is spread over several commits. "
        f"Half of it is reached at {bad}, which itself costs {change}.{skipped}"
    )
