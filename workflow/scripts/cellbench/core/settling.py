"""The one loop that adds seeds: to the questions that are open, until their time is spent."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

_MOST_FAILURES_OF_A_SEED = 3


@dataclass
class Budget:
    """Several questions may share one."""

    seconds: float = float("inf")


@dataclass
class Question:
    looks: Sequence[int]  # the numbers of seeds at which it may be decided
    # Measures the seed with this index, given how far the loop has come. False if that failed.
    take_seed: Callable[[int, str], bool]
    is_decided: Callable[[int], bool]  # by that many seeds
    budget: Budget | None = None
    is_stored: Callable[[int], bool] = lambda _: False  # such a seed costs nothing
    seed_seconds: float = 0  # as far as is known
    free_seeds: int = 0  # these are taken whatever they cost
    seeds: int = 0  # so far
    failures: int = 0  # of the next seed


def settle(
    questions: Sequence[Question], clock_seconds: Callable[[], float] = time.monotonic
) -> None:
    """Seed by seed, so that the questions share each seed's imports."""
    waiting, decided = list(questions), 0
    while waiting:
        question = min(waiting, key=lambda one: one.seeds)
        budget = (question.budget if question.seeds >= question.free_seeds else None) or Budget()
        is_taken = question.is_stored(question.seeds)
        is_affordable = budget.seconds > question.seed_seconds
        if is_affordable and not is_taken:
            progress = f"{decided} of {len(questions)} decided{_outlook(waiting)}"
            started = clock_seconds()
            is_taken = question.take_seed(question.seeds, progress)
            question.seed_seconds = clock_seconds() - started
            budget.seconds -= question.seed_seconds
        question.seeds += is_taken
        question.failures = 0 if is_taken else question.failures + 1
        is_decided = (
            is_taken and question.seeds in question.looks and question.is_decided(question.seeds)
        )
        decided += is_decided
        is_lost = not is_taken and (
            not is_affordable or question.failures == _MOST_FAILURES_OF_A_SEED
        )
        if is_decided or is_lost or question.seeds == question.looks[-1]:
            waiting = [one for one in waiting if one is not question]


def _outlook(waiting: list[Question]) -> str:
    """If each ends at its next look, and if at its last."""

    def duration(choose: Callable[[list[int]], int]) -> str:
        needs: dict[int, float] = {}
        free_seconds = 0.0
        for one in waiting:
            seeds = choose([look for look in one.looks if look > one.seeds]) - one.seeds
            free = max(0, one.free_seeds - one.seeds)
            free_seconds += free * one.seed_seconds
            seconds = needs.get(id(one.budget), 0) + (seeds - free) * one.seed_seconds
            needs[id(one.budget)] = min(seconds, max(0, (one.budget or Budget()).seconds))
        return describe_duration(free_seconds + sum(needs.values()))

    ends = " to ".join(dict.fromkeys(map(duration, (min, max))))
    return f", {ends} left" if any(one.seed_seconds for one in waiting) else ""


def describe_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:.1f} h"
