"""Searches for better settings and remedies, and confirms the best on fresh seeds."""

import math
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cellbench.suite import MAX_SEED, Cell, Json, Measure, Question, Record, settle
from cellbench.suites.training.rows import LOADER, STEP, TOGETHER, name_of
from cellbench.suites.training.trials import (
    can_tune,
    objection,
    reading,
    remedies_of,
    settings_of,
    speed,
)

LEAST_GAIN = 1.03  # less is not worth an edit
LOOKS = (3, 5, 8)  # the numbers of fresh seeds at which the best may be confirmed
_ERROR_RATE = 0.05
_SEARCH_SHARE = 0.6  # of the budget
_LEAST_WAIT_PERCENT, _LEAST_STALL_SHARE = 3, 0.01
_STARVED_PERCENT = 20  # of waiting, above which a faster step gains little
_HEADROOM = 1.25
_MOST_PREFETCH = 8
_SAFE_SHARE_OF_MEMORY = 0.7


@dataclass(frozen=True)
class Limits:
    cores: int
    memory_mib: float
    seconds: float

    @property
    def workers(self) -> int:
        """A loader that waits, as on a network, gains from more workers than cores."""
        return max(16, 2 * self.cores)


@dataclass(frozen=True)
class Gain:
    ratio: float
    low: float
    high: float
    seeds: int

    @property
    def is_shown(self) -> bool:
        return self.low > 1 and self.ratio >= LEAST_GAIN


def gain_of(pairs: Sequence[tuple[Record, Record]]) -> Gain | None:
    """Of the first of each pair over the second, at the first look that shows one, or the last."""
    from cellbench.suite import mean_ratio  # late: SciPy is slow to import

    gain = None
    for count in (look for look in LOOKS if look <= len(pairs)):
        ratios = [speed(tuned) / speed(plain) for tuned, plain in pairs[:count]]
        ratio, low, high = map(float, mean_ratio(ratios, _ERROR_RATE / len(LOOKS)))
        if (gain := Gain(ratio, low, high, count)).is_shown:
            break
    return gain


def best_trial(trials: Sequence[Record], plain: Record) -> Record | None:
    """Of those that are about as fast as the fastest, the one that asks for least."""
    others = (one for one in trials if settings_of(one) != settings_of(plain))
    sound = [one for one in others if not objection(one, trials)]
    top = max(map(speed, sound), default=0)
    near = [trial for trial in sound if speed(trial) * 1.02 >= top]

    def burden(trial: Record) -> tuple[float, ...]:
        changes = (own := settings_of(trial)).items() - settings_of(plain).items()
        return len(remedies_of(trial)), len(changes), own["num_workers"], -speed(trial)

    return min(near, key=burden, default=None)


def fresh_seeds(listed: Sequence[int], trials: int) -> list[int]:
    """Others after a longer search, since its winner needs the script's own cells beside it."""
    first = max(listed) + 100 * trials
    return [(first + step) % (MAX_SEED + 1) for step in range(LOOKS[-1])]


def tune(first: Cell, seeds: Sequence[int], limits: Limits, measure: Measure) -> None:
    """`first` is the script as it is. A stored cell counts as spent time, so a rerun adds none."""
    rows = {
        row: [
            one for seed in seeds if (one := measure(replace(first, implementation=row, seed=seed)))
        ]
        for row in (TOGETHER, STEP, LOADER)
    }
    if not all(rows.values()) or not can_tune(rows[TOGETHER][0]):
        return
    plain = sorted(rows[TOGETHER], key=speed)[len(rows[TOGETHER]) // 2]
    step, loader = (statistics.median(map(speed, rows[row])) for row in (STEP, LOADER))
    cores = max(1, limits.cores // len(plain.samples.get("ranks", [0])))
    search = _Search(first, plain, replace(limits, cores=cores), measure)
    search.try_remedies()
    search.climb(step / loader if loader else 1)
    search.try_remedies()
    best = best_trial(search.trials, plain)
    if best and speed(best) >= LEAST_GAIN * speed(plain):
        left_seconds = limits.seconds - search.spent_seconds
        _confirm(best.cell, fresh_seeds(seeds, len(search.trials)), left_seconds, measure)


class _Search:
    def __init__(self, first: Cell, plain: Record, limits: Limits, measure: Measure) -> None:
        self._first, self._limits, self._measure = first, limits, measure
        self._plain = self._best = plain
        self._tried: dict[str, Record | None] = {}
        self._has_tried_remedies = False
        self.trials: list[Record] = []
        self.spent_seconds = 0.0

    def climb(self, shortfall: float) -> None:
        """From the best so far. `shortfall` is the step's rate over the loader's."""
        own = settings_of(self._plain)
        wanted = math.ceil(max(own["num_workers"], 1) * shortfall * _HEADROOM)
        most_workers = self._limits.workers
        if not reading(self._plain, "peak_host_memory"):  # as it held batches for the step row
            self._try(own)
        while self._has_time:
            most = min(most_workers, _workers_that_fit([self._plain, *self.trials], self._limits))
            near = _neighbours(self._best, wanted, most, self._limits.cores)
            untried = (one for one in near if one != own and name_of(one) not in self._tried)
            if not (settings := next(untried, None)):
                return
            if (trial := self._try(settings)) and not trial.did_its_work:
                most_workers = min(settings["num_workers"] - 1, max(own["num_workers"], 1))

    def try_remedies(self) -> None:
        """Once the model is the limit: each by itself, and then the good ones together."""
        if (
            self._has_tried_remedies
            or (reading(self._best, "loader_wait") or 0) >= _STARVED_PERCENT
        ):
            return
        self._has_tried_remedies = True
        base, least = settings_of(self._best), LEAST_GAIN * speed(self._best)
        if not (reference := self._try(base)):
            return
        each = {name: self._try(base | {name: True}) for name in reference.samples["remedies"]}
        least = math.sqrt(least * LEAST_GAIN * speed(reference))
        good = [
            name
            for name, trial in each.items()
            if trial and speed(trial) >= least and not objection(trial, self.trials)
        ]
        self._try(base | dict.fromkeys(good, True))

    @property
    def _has_time(self) -> bool:
        return self.spent_seconds < _SEARCH_SHARE * self._limits.seconds

    def _try(self, settings: Json) -> Record | None:
        if (name := name_of(settings)) in self._tried or not self._has_time:
            return self._tried.get(name)
        began = time.monotonic()
        trial = self._tried[name] = self._measure(replace(self._first, implementation=name))
        self.spent_seconds += _seconds(trial) if trial else time.monotonic() - began
        self.trials += [trial] if trial else []
        is_sound = trial and not objection(trial, self.trials)
        if trial and is_sound and speed(trial) >= LEAST_GAIN * speed(self._best):
            self._best = trial
        return trial


def _neighbours(best: Record, wanted: int, most_workers: int, cores: int) -> Iterator[Json]:
    """The changes that could help, given how it ran, with the likeliest first."""
    own, facts = settings_of(best), best.provenance["loader"]
    workers, threads = own["num_workers"], own["threads"]
    waits = "settings" in facts and (reading(best, "loader_wait") or 0) >= _LEAST_WAIT_PERCENT
    start_share = best.samples.get("start_share", 0)
    changes: list[Json] = []
    if waits and workers < most_workers:
        more = (min(count, most_workers) for count in (wanted, max(2 * workers, 1)))
        changes += [{"num_workers": count} for count in more if count > workers]
    if workers and start_share >= _LEAST_STALL_SHARE and not facts["changes_by_epoch"]:
        is_most = 200 * start_share > (reading(best, "loader_wait") or 0)
        changes.insert(0 if is_most else len(changes), {"persistent_workers": True})
    if best.spec.work["device"] == "cuda" and "settings" in facts:
        changes.append({"pin_memory": True})
    if workers and threads > 1:
        changes += [
            {"threads": n} for n in (max(1, min(threads - 1, cores - workers)), threads // 2)
        ]
    if workers and waits and own["prefetch_factor"] < _MOST_PREFETCH:
        changes.append({"prefetch_factor": 2 * own["prefetch_factor"]})
    if workers:
        changes.append({"num_workers": workers // 2})
    if threads < cores and not waits:
        changes.append({"threads": min(cores, 2 * threads)})
    for change in changes:
        settings = own | change
        is_alone = not settings["num_workers"]
        yield settings | ({"prefetch_factor": 2, "persistent_workers": False} if is_alone else {})


def _workers_that_fit(records: list[Record], limits: Limits) -> int:
    """By what each has cost so far. At first, a worker may cost a quarter of the script."""
    peaks = ((settings_of(one), reading(one, "peak_host_memory")) for one in records)
    points = {own["num_workers"]: peak_mib for own, peak_mib in peaks if peak_mib} or {0: 0}
    fewest, most = min(points), max(points)
    each_mib = (
        (points[most] - points[fewest]) / (most - fewest) if most > fewest else points[most] / 4
    )
    room_mib = _SAFE_SHARE_OF_MEMORY * limits.memory_mib - points[most]
    return int(most + max(0, room_mib / max(each_mib, 1)))


def _confirm(best: Cell, seeds: list[int], left_seconds: float, measure: Measure) -> None:
    """The first look is taken whatever is left of the budget."""
    pairs: list[tuple[Record, Record]] = []

    def take_seed(index: int, _: str) -> bool:
        seed = seeds[index]
        cells = [replace(best, seed=seed), replace(best, implementation=TOGETHER, seed=seed)]
        records = {cell: measure(cell) for cell in cells[:: -1 if seed % 2 else 1]}
        tuned, plain = map(records.get, cells)
        pairs.extend([(tuned, plain)] if tuned and plain else [])
        return len(pairs) > index

    def is_decided(_: int) -> bool:
        gain, spent_seconds = gain_of(pairs), sum(_seconds(one) for pair in pairs for one in pair)
        return not gain or gain.is_shown or gain.ratio < LEAST_GAIN or spent_seconds >= left_seconds

    settle([Question(LOOKS, take_seed, is_decided)])


def _seconds(record: Record) -> float:
    return float(record.samples["launch_seconds"])
