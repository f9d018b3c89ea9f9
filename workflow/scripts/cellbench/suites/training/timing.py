"""Takes a script that trains through all that its rows need, in one start."""

import math
import time

from cellbench.suite import (
    CellFailed,
    Json,
    NoProfile,
    Reporter,
    Stacks,
    sample_stacks,
    stacks_to_json,
)
from cellbench.suites.training.crew import Crew
from cellbench.suites.training.director import Director
from cellbench.suites.training.findings import Timings
from cellbench.suites.training.remedies import AUTOCAST, COMPILE
from cellbench.suites.training.rows import LOADER, STEP
from cellbench.suites.training.script import link
from cellbench.suites.training.stages import loading_stacks, step_stacks

_PROFILE_SECONDS, _PROFILE_HZ = 2, 200
_HOPELESS, _SPARE_SECONDS = 3, 10
_MOST_CUT_SHARE = 0.05  # of a profile, in a step that it holds only in part


def time_script(
    crew: Crew, assignment: Json, rows: set[str], reporter: Reporter, started_unix: float
) -> Timings:
    director = Director(crew, assignment, reporter, replays=STEP in rows)
    _warm_up(director, crew, assignment)
    reporter.window_opened()
    steps_before, rounds = crew.ranks[0].steps, director.take_rounds()
    spare_steps = crew.ranks[0].steps - steps_before - sum(one.real.steps for one in rounds)
    reporter.window_closed()
    if crew.has_newcomer:
        raise CellFailed("another of its processes began to train meanwhile. Raise warmup_seconds")
    numbers, world = [rank.number for rank in crew.ranks], crew.ranks[0].world
    found = Timings(
        started_unix,
        rounds,
        director.is_whole,
        spare_steps,
        director.settling,
        numbers,
        world,
        director.facts,
    )
    real = found.real
    if (wanted := assignment["loader"]) and not (real.main and real.main.facts["precedence"][0]):
        raise CellFailed(
            f"no loader that it trains on is named {wanted!r}. "
            f"It iterated: {crew.note(link.LOADERS)}"
        )
    if real.main and (LOADER in rows or not found.is_whole):
        _drain(crew, found, seconds := assignment["seconds"] / 3 * (LOADER in rows))
        if any("missing" in one for one in found.drained) and director.go_on():
            _drain(crew, found, seconds)
    if real.main and LOADER in rows:
        found.profile = _profile_loaders(crew, found, assignment["profiler"])
        if "batch_seconds" not in found.profile and director.go_on():
            found.profile = _profile_loaders(crew, found, assignment["profiler"])
    keys = ({"keys": [*tally.drawn]} for tally in real.tallies)
    found.conclusions = crew.ask("conclude", dict(zip(crew.ranks, keys, strict=True)))
    if why := next((one["missing"] for one in found.conclusions if "missing" in one), None):
        raise CellFailed(f"its data set could not be checked: {why}")
    if not real.main and not assignment["tuning"] and len(rows) > 1:
        found.profile = _profile_steps(crew, found, assignment["profiler"], director.steps_left)
    return found


def _warm_up(director: Director, crew: Crew, assignment: Json) -> None:
    """Compiling, or bf16 on a processor without it, could take hours."""
    plain_seconds = max(rank.plain_step_seconds for rank in crew.ranks)
    if COMPILE in assignment["tuning"]:
        crew.deadline = time.monotonic() + assignment["tune_seconds"]
        why = "compiling takes longer than tune_seconds, which you can raise"
    elif plain_seconds and AUTOCAST in assignment["tuning"]:
        spare_seconds = _SPARE_SECONDS + 2 * assignment["warmup_seconds"]
        crew.deadline = time.monotonic() + spare_seconds + 2 * _HOPELESS * plain_seconds
        why = f"it is over {_HOPELESS} times as slow"
    try:
        director.warm_up()
    except TimeoutError:
        raise CellFailed(why) from None
    finally:
        crew.deadline = math.inf


def _drain(crew: Crew, found: Timings, seconds: float) -> None:
    orders = {}
    for rank, tally, facts in zip(crew.ranks, found.real.tallies, found.facts, strict=True):
        if main := tally.main:
            own = facts[next(iter(tally.drawn))]
            orders[rank] = {
                "shares": {key: use.batches / main.batches for key, use in tally.drawn.items()},
                "unit": (found.is_whole and own["batches_in_an_epoch"]) or own["burst"],
                "seconds": seconds,
                "times_starts": not found.is_whole,
            }
    replies = dict(zip(orders, crew.ask("drain", orders), strict=True))
    found.drained = [replies.get(rank, {}) for rank in crew.ranks]
    if {"opened", "closed"} <= crew.marks.keys():
        (began, cpu_before), (ended, cpu_after) = crew.marks["opened"], crew.marks["closed"]
        found.drained_cores = max(0, cpu_after - cpu_before) / max(ended - began, 1e-3)


def _profile_loaders(crew: Crew, found: Timings, profiler: str) -> Json:
    """Those of the rank that waits longest."""
    own = zip(crew.ranks, found.real.tallies, strict=True)
    rank, _ = max(own, key=lambda one: (bool(one[1].main), one[1].wait_seconds))
    if "missing" in (ready := crew.ask("profile", {rank: {}})[0]):
        return ready
    stacks = _sample(profiler, rank.pid, _PROFILE_SECONDS, "--subprocesses")
    copying = crew.ask("go_on", {rank: {}})[0]
    return copying | (
        {"missing": stacks} if isinstance(stacks, str) else stacks_to_json(loading_stacks(stacks))
    )


def _profile_steps(crew: Crew, found: Timings, profiler: str, steps_left: float) -> Json:
    step_seconds = found.real.seconds / found.real.steps

    def cut_share(seconds: int) -> float:
        return max(_MOST_CUT_SHARE, abs(math.remainder(seconds, step_seconds)) / seconds)

    seconds = min(
        range(_PROFILE_SECONDS, 4 * _PROFILE_SECONDS + math.ceil(step_seconds)), key=cut_share
    )
    if steps_left < 1:
        return {"missing": "the script has no steps left for a profile"}
    steps = int(min(steps_left, 2 * seconds / step_seconds + 1))
    crew.order("run", {rank: {"steps": steps, "replays": False} for rank in crew.ranks})
    stacks = _sample(profiler, crew.ranks[0].pid, seconds)
    if isinstance(stacks, str):
        return {"missing": stacks}
    return stacks_to_json(step_stacks(stacks, found.conclusions[0]["loop"]))


def _sample(profiler: str, pid: int, seconds: int, *flags: str) -> Stacks | str:
    """Or why there are none."""
    try:
        return sample_stacks(profiler, pid, seconds, _PROFILE_HZ, *flags)
    except NoProfile as why:
        return str(why)
