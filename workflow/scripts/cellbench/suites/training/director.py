"""Lets the script's own steps and steps on loaded batches take turns, until the answer is decided.

Every order is a number of steps, so all ranks are measured in the same ones.
"""

import math
import statistics
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

from cellbench.suite import Json, Reporter
from cellbench.suites.training.crew import Crew
from cellbench.suites.training.rows import FED_SHARE
from cellbench.suites.training.stretches import Round, Stretch
from cellbench.suites.training.tally import Tally, Use

_FEWEST_ROUNDS = 3
_SHORT_ROUNDS = 8  # which cancel more of the noise, where no queue must settle in each
_FEWEST_STEPS, _SLOW_STEP_SECONDS = 5, 0.5  # of a stretch, unless they are slow
_THREADED_STEPS = 16  # how far another thread draws ahead of the steps is not known
_PATIENCE, _MOST_PATIENCE = 3, 20  # times `seconds`, after which three rounds will do, and two
_STRETCHES_IN_A_LONG_EPOCH = 3
_STRETCHES_IN_A_SHORT_SCRIPT = 8
_MOST_LOST_ROUNDS = 10
# Standard errors of the share.
_PRECISE, _ROUGH, _CLEAR_ERRORS = 0.015, 0.04, 3
_FULL, _EMPTY, _STEADY = "full", "empty", "steady"  # the loader's queue: after a pause, or a replay


class OutOfSteps(Exception):
    pass


class Disturbed(Exception):
    """It opens files as it trains, and the watch that notes them would slow it."""


@dataclass(frozen=True)
class _Plan:
    loader: str | None
    period: int  # the steps of an epoch, if it is short enough to be timed whole
    steps: int  # of a stretch
    queue_steps: int  # which use up what the workers can have ready


class Director:
    def __init__(self, crew: Crew, assignment: Json, reporter: Reporter, *, replays: bool) -> None:
        self._reporter = reporter
        self._crew, self._assignment, self._replays = crew, assignment, replays
        self._total_steps = assignment.get("total_steps", math.inf)  # known from an earlier start
        self._all = self._latest = Stretch()  # every stretch, and the last as the script runs
        self._last_uses: list[Use] = []
        self._queue = _FULL
        self._calm_unix, self._calm_step = 0.0, 0  # from which it imports and compiles no more
        self.is_whole = False  # whether its stretches are whole epochs
        self.settling = Stretch()  # the steps after the first, in which a compiler works

    @property
    def steps_left(self) -> float:
        return float(self._total_steps - self._crew.ranks[0].steps)

    @property
    def facts(self) -> list[dict[str, Json]]:
        """The latest, by rank and loader."""
        return [{key: use.facts for key, use in one.uses.items()} for one in self._all.tallies]

    def warm_up(self) -> None:
        while True:
            self._all = Stretch()
            self.settling = self._run(1)
            self._calm_unix, self._calm_step = time.time(), self._all.steps
            self._latest = self._run(1)
            wanted_seconds = self._assignment["warmup_seconds"]
            while (left_seconds := wanted_seconds - self._latest.seconds) > 0:
                needed = math.ceil(left_seconds * self._latest.steps / self._latest.seconds)
                spare = self._total_steps / 4 - self._all.steps
                if (steps := int(min(needed, self._latest.steps, spare))) < 1:
                    break
                self._latest += self._run(steps)
            self.settling += self._latest
            if not self._crew.has_newcomer:  # as where several train one model, with no collective
                return self._check_watch()
            self._crew.admit()

    def take_rounds(self) -> list[Round]:
        """Raises OutOfSteps if there is none."""
        rounds, loader, lost, began_seconds = list[Round](), None, 0, self._all.wall_seconds
        with suppress(OutOfSteps):
            while not self._is_decided(rounds, self._all.wall_seconds - began_seconds):
                plan = self._plan()
                if (plan.loader, bool(plan.period)) != (loader, self.is_whole):
                    lost, rounds = lost + len(rounds), []
                loader, self.is_whole = plan.loader, bool(plan.period)
                taken = self._round(plan, is_replay_first=not len(rounds) % 2)
                if not (rounds or lost):
                    self._check_watch()
                if _is_as_planned(taken, plan):
                    rounds.append(taken)
                elif (lost := lost + 1) > _MOST_LOST_ROUNDS:
                    break
        if not rounds:
            raise OutOfSteps
        return rounds

    def go_on(self) -> bool:
        """Into the next epoch, once a loader's own have been used up. False if it cannot."""
        facts = [use.facts for tally in self._latest.tallies for use in tally.uses.values()]
        if self.steps_left < 2 or any(one["depth"] or one["is_threaded"] for one in facts):
            return False
        return bool(self._run(2))

    def _check_watch(self) -> None:
        if self._reporter.times_held(self._calm_unix) >= self._all.steps - self._calm_step:
            raise Disturbed
        self._queue = _FULL

    def _plan(self) -> _Plan:
        tally, step_seconds = self._latest.lead, self._latest.seconds / self._latest.steps
        is_threaded = any(use.facts["is_threaded"] for use in self._all.lead.drawn.values())
        fewest = _FEWEST_STEPS if step_seconds < _SLOW_STEP_SECONDS else 1
        fewest = _THREADED_STEPS if is_threaded else fewest
        has_queue = is_threaded or any(use.facts["depth"] for use in tally.uses.values())
        seconds = self._assignment["seconds"] / (_FEWEST_ROUNDS if has_queue else _SHORT_ROUNDS)
        steps = max(fewest, math.ceil(seconds / step_seconds))
        steps = int(min(steps, max(1, self._total_steps / _STRETCHES_IN_A_SHORT_SCRIPT)))
        if not (loader := next(iter(tally.drawn), None)):
            return _Plan(None, 0, steps, 0)
        facts, each = self._all.lead.uses[loader].facts, _batches_in_a_step(tally)
        depths = (tally.uses[key].facts["depth"] / count for key, count in each.items())
        queue_steps = math.ceil(max(depths)) + steps * is_threaded
        queue_steps = int(min(queue_steps, self._total_steps / _STRETCHES_IN_A_SHORT_SCRIPT))
        burst = facts["burst"] // math.gcd(facts["burst"], max(1, round(each[loader])))
        period = facts["steps_in_an_epoch"] or math.ceil(
            (facts["batches_in_an_epoch"] or 0) / each[loader]
        )
        is_short = period < _STRETCHES_IN_A_LONG_EPOCH * (steps + burst + queue_steps)
        fits = self._total_steps >= period * (2 + self._replays)
        if period and (self.is_whole or (is_short and fits)):
            return _Plan(loader, period, math.ceil(steps / period) * period, 0)
        return _Plan(loader, 0, math.ceil(steps / burst) * burst, queue_steps)

    def _round(self, plan: _Plan, *, is_replay_first: bool) -> Round:
        """The order changes each time, so that a steady drift cancels."""
        if plan.period:
            rank = self._crew.ranks[self._all.tallies.index(self._all.lead)]
            started_step = self._all.lead.uses[plan.loader or ""].facts["started_step"]
            is_started = started_step == rank.steps  # as by a loop that looks ahead
            if steps := 0 if is_started else (started_step - rank.steps) % plan.period:
                self._run(steps)
        replay, replays = None, bool(self._replays and plan.loader)
        if (replays and is_replay_first) or (plan.queue_steps and self._queue == _FULL):
            replay = self._replay(plan)
        while any(use.facts["batches_ahead"] for use in self._last_uses):
            self._run(1, replays=True)  # a step took fewer than was thought
        if plan.queue_steps and self._queue == _EMPTY:
            self._run(plan.queue_steps)
        self._latest, self._queue = self._run(plan.steps), _STEADY
        return Round(self._latest, (replay or self._replay(plan)) if replays else None)

    def _replay(self, plan: _Plan) -> Stretch:
        """It empties the queue, whose batches would make a slow loader look fast."""
        total, each = Stretch(), [*map(_batches_in_a_step, self._latest.tallies)]
        left = max(plan.steps, plan.queue_steps)
        while left:
            orders = [{"batches": {key: round(n * left) for key, n in own.items()}} for own in each]
            replies = self._crew.ask("load_ahead", dict(zip(self._crew.ranks, orders, strict=True)))
            covered = (
                round(reply["ready"][key] / count)
                for own, reply in zip(each, replies, strict=True)
                for key, count in [*own.items()][:1]
            )
            total += self._run(steps := max(1, min([left, *covered])), replays=True)
            left -= steps
        self._queue = _EMPTY
        return total

    def _run(self, steps: int, *, replays: bool = False) -> Stretch:
        if steps > self.steps_left:
            raise OutOfSteps
        orders = {rank: {"steps": steps, "replays": replays} for rank in self._crew.ranks}
        before, replies, after = self._crew.mark(), self._crew.ask("run", orders), self._crew.mark()
        tallies = [Tally.from_json(reply["tally"]) for reply in replies]
        self._last_uses = [use for one in tallies for use in one.uses.values()]
        self._all += (stretch := Stretch(tallies, after[0] - before[0], after[1] - before[1]))
        return stretch

    def _is_decided(self, rounds: list[Round], spent_seconds: float) -> bool:
        wanted_seconds = self._assignment["seconds"]
        if len(rounds) < 2 or spent_seconds > _MOST_PATIENCE * wanted_seconds:
            return len(rounds) >= 2
        is_late = spent_seconds > _PATIENCE * wanted_seconds
        if not is_late and sum(one.real.seconds for one in rounds) < wanted_seconds:
            return False
        if not (logs := [*_log_shares(rounds)]):
            return True
        error = statistics.stdev(logs) / math.sqrt(len(logs))
        if is_late:  # the interval of two rounds is 13 errors wide on each side
            return len(logs) >= _FEWEST_ROUNDS or error <= _PRECISE / 2
        is_clear = abs(statistics.fmean(logs) - math.log(FED_SHARE)) > _CLEAR_ERRORS * error
        return len(logs) >= _FEWEST_ROUNDS and error <= (_ROUGH if is_clear else _PRECISE)


def _batches_in_a_step(tally: Tally) -> dict[str, float]:
    """A loop that looks ahead has one more or fewer now and then."""
    exact = {key: use.batches / tally.steps for key, use in tally.drawn.items()}
    return {key: round(count) or count for key, count in exact.items()}


def _is_as_planned(taken: Round, plan: _Plan) -> bool:
    """A long epoch's start would weigh too much in a stretch, so it is timed by itself."""
    tallies = [one.lead for one in (taken.real, taken.replay) if one]
    if next(iter(taken.real.lead.drawn), None) != plan.loader:
        return False
    starts = [use.starts for one in tallies if (use := one.uses.get(plan.loader or ""))]
    return starts[0] == plan.steps // plan.period if plan.period else not any(starts)


def _log_shares(rounds: list[Round]) -> Iterator[float]:
    for one in rounds:
        if one.replay:
            yield math.log(
                one.replay_seconds / one.replay.steps * one.real.steps / one.real.seconds
            )
