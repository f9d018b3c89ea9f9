"""What a recipe's rows say together: what limits its training, why, and what helps."""

import statistics
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from cellbench.suite import FamilyResults, Frame, Json, Record, Stacks, mean_ratio, stacks_from_json
from cellbench.suites.training import stages, tuning
from cellbench.suites.training.rows import LOADER, ROWS, STEP, TOGETHER, settings_in
from cellbench.suites.training.tuning import Gain, reading

CORES = "cores"
_FED_SHARE = 0.95
_LEAST_WAIT = 0.08
_AMPLE, _AMPLE_WAIT = 2, 0.2
_FIGHT_SHARE = 0.85  # of the slower of the two alone
_FULL_SHARE = 0.8  # of the cores
# On a full machine even a light loader holds up a step, whose threads wait for each other.
_LEAST_BUSY_CORES = {True: 0.05, False: 0.2}


@dataclass(frozen=True)
class Tuning:
    trials: list[Record]
    best: Json  # the settings that differ from the script's, and its workers
    gain: Gain | None  # on fresh seeds
    added_mib: float | None

    @property
    def objections(self) -> list[str]:
        failed = (
            gate["detail"] for t in self.trials for gate in t.gates.values() if not gate["passed"]
        )
        return list(failed)[:1]

    @property
    def advice(self) -> Json | None:
        if not (self.gain and self.gain.is_shown):
            return None
        gain = {"gain": self.gain.ratio, "low": self.gain.low, "high": self.gain.high}
        return {"settings": self.best, **gain, "added_mib": self.added_mib}


@dataclass(frozen=True)
class Diagnosis:
    name: str  # the recipe, and its batch where there are several
    rows: dict[str, list[Record]]  # each with the same seeds
    tuning: Tuning | None  # if it was asked for

    def median(self, row: str, metric: str = "throughput") -> float | None:
        return _median(self.rows[row], metric)

    def rate(self, row: str) -> float:
        return statistics.geometric_mean(reading(r, "throughput") or 0 for r in self.rows[row])

    @property
    def first(self) -> Record:
        return self.rows[TOGETHER][0]

    @property
    def records(self) -> list[Record]:
        return [record for own in self.rows.values() for record in own]

    @property
    def share(self) -> tuple[float, float, float]:
        """Together ÷ step, and its interval."""
        rates = (
            [reading(r, "throughput") or 0 for r in self.rows[row]] for row in (TOGETHER, STEP)
        )
        ratio, low, high = mean_ratio([a / b for a, b in zip(*rates, strict=True)])
        return float(ratio), float(low), float(high)

    @property
    def wait(self) -> float:
        return (self.median(TOGETHER, "loader_wait") or 0) / 100

    def cores_for(self, row: str) -> float:
        """Those that it keeps busy at the pace of the training."""
        busy = statistics.median(record.samples["busy_cores"] for record in self.rows[row])
        return float(busy * self.rate(TOGETHER) / self.rate(row))

    @property
    def loads_in_turn(self) -> bool:
        """Whether the loop loads each batch itself, so that nothing overlaps."""
        if settings := self.first.provenance["loader"].get("settings"):
            return not settings["num_workers"]
        own = statistics.median(r.samples["own_loading_cores"] for r in self.rows[TOGETHER])
        return bool(own >= self.cores_for(LOADER) / 2)

    @property
    def bound(self) -> str:
        """Rates of separate launches drift, so each finding also needs a sign from within one."""
        is_full = self.cores_for(TOGETHER) >= _FULL_SHARE * self.first.spec.hardware["cores"]
        both_compute = min(map(self.cores_for, (LOADER, STEP))) >= _LEAST_BUSY_CORES[is_full]
        is_slower = self.rate(TOGETHER) < _FIGHT_SHARE * min(map(self.rate, (LOADER, STEP)))
        if is_slower and both_compute and not self.loads_in_turn:
            return CORES
        # Taking a batch from a worker is a wait too, but no faster loader would shorten it.
        keeps_up = not self.loads_in_turn and self.rate(LOADER) >= _AMPLE * self.rate(STEP)
        waits = self.wait >= (_AMPLE_WAIT if keeps_up else _LEAST_WAIT)
        return LOADER if waits and self.share[0] < _FED_SHARE else STEP

    @property
    def is_fed(self) -> bool:
        return self.bound == STEP and self.share[0] >= _FIGHT_SHARE

    @property
    def stacks(self) -> Stacks:
        pooled: Counter[tuple[Frame, ...]] = Counter()
        for profile in self._profiles:
            pooled.update({} if "missing" in profile else stacks_from_json(profile))
        return dict(pooled)

    @property
    def why_no_stages(self) -> str:
        whys = (profile.get("missing") for profile in self._profiles)
        return next(filter(None, whys), "the profile found the loader at no work")

    @property
    def stages(self) -> dict[str, float]:
        """Each one's share of a sample's time, the largest first."""
        found = stages.shares(self.stacks)
        copies = [
            p["copy_seconds"] / p["batch_seconds"] for p in self._profiles if p["copy_seconds"]
        ]
        if found and copies:
            found[stages.COPY] = statistics.median(copies)
        in_order = sorted(found.items(), key=lambda item: -item[1])
        return {name: share / sum(found.values()) for name, share in in_order}

    @property
    def _profiles(self) -> list[Json]:
        return [one.samples["profile"] for one in self.rows[LOADER] if "profile" in one.samples]

    @property
    def is_diagnostic(self) -> bool:
        return any(record.reasons for record in self.records)

    def to_json(self) -> Json:
        return {
            "share": self.share[0],
            "bound": self.bound,
            "stages": [{"name": name, "share": share} for name, share in self.stages.items()],
            "advice": self.tuning and self.tuning.advice,
            "wait": self.wait,
            "rates": {row: self.rate(row) for row in ROWS},
            "counts": self.first.counts,
            "status": "diagnostic" if self.is_diagnostic else "valid",
        }


def diagnose(results: FamilyResults) -> list[Diagnosis]:
    """For each recipe whose three rows share a seed that the latest run asked for."""
    asked = results.request.cells(results.name)
    stored = {record.cell: record for record in results.latest}
    groups: dict[tuple[str, int], dict[int, dict[str, Record]]] = {}
    for cell in asked or stored:
        if cell in stored and cell.implementation in ROWS:
            seeds = groups.setdefault((cell.recipe, cell.batch), {})
            seeds.setdefault(cell.seed, {})[cell.implementation] = stored[cell]
    found = []
    for (recipe, batch), seeds in groups.items():
        whole = [own for own in seeds.values() if len(own) == len(ROWS)]
        if whole and len({record.counts for own in whole for record in own.values()}) == 1:
            rows = {row: [own[row] for own in whole] for row in ROWS}
            is_only = sum(other == recipe for other, _ in groups) == 1
            tuned = _tuning(results, rows[TOGETHER][0], [*seeds]) if results.request.view else None
            found.append(Diagnosis(recipe if is_only else f"{recipe}-batch{batch}", rows, tuned))
    return found


def _tuning(results: FamilyResults, plain: Record, seeds: list[int]) -> Tuning:
    alike = {
        (record.cell.implementation, record.cell.seed): record
        for record in results.records
        if record.spec.work == plain.spec.work and record.cell.batch == plain.cell.batch
    }
    trials = [one for (row, seed), one in alike.items() if settings_in(row) and seed == seeds[0]]
    if not (best := tuning.best_trial(trials)):
        return Tuning(trials, {}, None, None)
    name = best.cell.implementation
    fresh = tuning.fresh_seeds(seeds, len(trials))
    pairs = [
        (alike[name, s], alike[TOGETHER, s])
        for s in fresh
        if {(name, s), (TOGETHER, s)} <= {*alike}
    ]
    own = plain.provenance["loader"]["settings"]
    settings = (settings_in(name) or {}).items()
    changes = {key: value for key, value in settings if value != own[key] or key == "num_workers"}
    after, before = (_median((pair[at] for pair in pairs), "peak_host_memory") for at in (0, 1))
    added_mib = None if after is None or before is None else after - before
    return Tuning(trials, changes, tuning.gain_of(pairs), added_mib)


def _median(records: Iterable[Record], metric: str) -> float | None:
    """None unless each has a reading."""
    values = [reading(record, metric) for record in records]
    known = [value for value in values if value is not None]
    return statistics.median(known) if known and len(known) == len(values) else None
