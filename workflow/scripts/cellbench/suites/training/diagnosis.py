"""What a recipe's rows say together: what limits its training, why, and what helps."""

import re
import shlex
import statistics
from collections import Counter
from dataclasses import dataclass

from cellbench.suite import FamilyResults, Frame, Json, Record, Stacks, mean_ratio, stacks_from_json
from cellbench.suites.training import stages
from cellbench.suites.training.advice import Tuning, read_tuning
from cellbench.suites.training.rows import FED_SHARE, LOADER, ROWS, STEP, TOGETHER
from cellbench.suites.training.trials import median_reading, speed

CORES = "cores"
_LEAST_WAIT = 0.08
_AMPLE, _AMPLE_WAIT = 2, 0.2
_FIGHT_SHARE = 0.85  # of the slower of the two alone
_FULL_SHARE = 0.8  # of the cores
# On a full machine even a light loader holds up a step, whose threads wait for each other.
_LEAST_BUSY_CORES = {True: 0.05, False: 0.2}


@dataclass(frozen=True)
class Diagnosis:
    name: str  # the recipe, and its batch where there are several
    rows: dict[str, list[Record]]  # each with the same seeds
    tuning: Tuning | None  # if it was asked for

    def median(self, row: str, metric: str = "throughput") -> float | None:
        return median_reading(self.rows[row], metric)

    def rate(self, row: str) -> float:
        """Zero if it is missing."""
        rates = [*map(speed, self.rows[row])]
        return statistics.geometric_mean(rates) if all(rates) else 0

    def why_missing(self, row: str) -> str:
        return next(str(r.metrics["throughput"]["missing"]) for r in self.rows[row] if not speed(r))

    def sample(self, name: str) -> float:
        return float(statistics.median(r.samples.get(name, 0) for r in self.rows[TOGETHER]))

    @property
    def loader(self) -> Json:
        facts: Json = self.first.provenance["loader"]
        return facts

    @property
    def first(self) -> Record:
        return self.rows[TOGETHER][0]

    @property
    def script(self) -> str:
        recipe = self.first.spec.work["recipe"]
        return str(recipe.get("command") or recipe["function"])

    @property
    def pasted_script(self) -> str:
        """After `feed --`, where the user's shell must not take a part of it for itself."""
        return shlex.quote(self.script) if re.search(r"[;&|<>()\n]", self.script) else self.script

    @property
    def rated_rows(self) -> list[str]:
        return [row for row in ROWS if self.rate(row)]

    @property
    def top_rate(self) -> float:
        return max(map(self.rate, ROWS))

    @property
    def records(self) -> list[Record]:
        return [record for own in self.rows.values() for record in own]

    @property
    def share(self) -> tuple[float, float, float] | None:
        """Together ÷ step. Its interval is over the seeds, or over the rounds of a lone start."""
        if not self.rate(STEP):
            return None
        share, (together, step) = (
            self.rate(TOGETHER) / self.rate(STEP),
            (self.rows[TOGETHER], self.rows[STEP]),
        )
        ratios = [speed(a) / speed(b) for a, b in zip(together, step, strict=True)]
        if not together[1:] and together[0].provenance.get("launch") == step[0].provenance.get(
            "launch", 0
        ):
            rounds = (own[0].samples["round_rates"] for own in (together, step))
            ratios = [a / b for a, b in zip(*rounds, strict=True)]
        middle, low, high = mean_ratio(ratios)
        return share, float(share * low / middle), float(share * high / middle)

    @property
    def start_share(self) -> float:
        """A cell of an earlier revision has it as the gap between its two rates."""
        steady = self.median(TOGETHER, "throughput") or 1
        whole = self.median(TOGETHER, "epoch_throughput") or steady
        return self.sample("start_share") or max(0, 1 - whole / steady)

    @property
    def loses_most_to_starts(self) -> bool:
        return self.start_share > max(self.wait / 2, _LEAST_WAIT)

    @property
    def ranks(self) -> list[Json]:
        seeds = (record.samples.get("ranks", []) for record in self.rows[TOGETHER])
        return [
            {key: statistics.median_low(one[key] for one in own) for key in own[0]}
            for own in zip(*seeds, strict=False)
        ]

    @property
    def straggler(self) -> Json | None:
        """Only one that every seed has."""
        first, *others = (record.samples.get("straggler") for record in self.rows[TOGETHER])
        return first if all(one == first for one in others) else None

    @property
    def wait(self) -> float:
        return (self.median(TOGETHER, "loader_wait") or 0) / 100

    def cores_for(self, row: str) -> float:
        """Those that it keeps busy at the pace of the training."""
        if not self.rate(row):
            return 0
        busy = statistics.median(record.samples["busy_cores"] for record in self.rows[row])
        return float(busy * self.rate(TOGETHER) / self.rate(row))

    @property
    def loads_in_turn(self) -> bool:
        """Whether the loop loads each batch itself, so that nothing overlaps."""
        if settings := self.loader.get("settings"):
            return not (settings["num_workers"] or self.loader.get("is_threaded"))
        own = statistics.median(r.samples["own_loading_cores"] for r in self.rows[TOGETHER])
        return bool(own >= self.cores_for(LOADER) / 2)

    @property
    def bound(self) -> str:
        """A GPU works on during a wait, so a wait counts only if the steps are slower too."""
        if not self.share:
            return LOADER if self.wait >= _LEAST_WAIT else STEP
        if self.loses_most_to_starts and self.share[0] < FED_SHARE:
            return LOADER
        is_full = self.cores_for(TOGETHER) >= _FULL_SHARE * self.first.spec.hardware["cores"]
        both_compute = min(map(self.cores_for, (LOADER, STEP))) >= _LEAST_BUSY_CORES[is_full]
        is_slower = self.rate(TOGETHER) < _FIGHT_SHARE * min(map(self.rate, (LOADER, STEP)))
        may_be_noise = self.share[2] >= 1
        if is_slower and both_compute and not (self.loads_in_turn or may_be_noise):
            return CORES
        # Taking a batch from a worker is a wait too, but no faster loader would shorten it.
        keeps_up = not self.loads_in_turn and self.rate(LOADER) >= _AMPLE * self.rate(STEP)
        waits = self.wait >= (_AMPLE_WAIT if keeps_up else _LEAST_WAIT)
        return LOADER if waits and self.share[0] < FED_SHARE else STEP

    @property
    def is_fed(self) -> bool:
        return self.bound == STEP and (not self.share or self.share[0] >= _FIGHT_SHARE)

    @property
    def stacks(self) -> Stacks:
        pooled: Counter[tuple[Frame, ...]] = Counter()
        for profile in self._profiles:
            pooled.update({} if "missing" in profile else stacks_from_json(profile))
        return dict(pooled)

    @property
    def why_no_stages(self) -> str:
        whys = (profile.get("missing") for profile in self._profiles)
        return next(filter(None, whys), "the profile found it at no work")

    @property
    def stages(self) -> dict[str, float]:
        """Each one's share of a sample's time, the largest first."""
        found = stages.shares(self.stacks)
        copies = [
            p["copy_seconds"] / p["batch_seconds"] for p in self._profiles if p.get("copy_seconds")
        ]
        if found and copies:
            found[stages.COPY] = statistics.median(copies)
        in_order = sorted(found.items(), key=lambda item: -item[1])
        return {name: share / sum(found.values()) for name, share in in_order}

    @property
    def _profiles(self) -> list[Json]:
        return [one.samples["profile"] for one in self.records if one.samples.get("profile")]

    @property
    def is_diagnostic(self) -> bool:
        return any(record.reasons for record in self.records)

    def to_json(self) -> Json:
        return {
            "share": self.share and self.share[0],
            "bound": self.bound,
            "stages": [{"name": name, "share": share} for name, share in self.stages.items()],
            "advice": self.tuning and self.tuning.advice,
            "wait": self.wait,
            "rates": {row: self.rate(row) or None for row in ROWS},
            "ranks": self.ranks,
            "straggler": self.straggler and self.straggler["rank"],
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
            tuned = (
                read_tuning(results, rows[TOGETHER][0], [*seeds]) if results.request.view else None
            )
            found.append(Diagnosis(recipe if is_only else f"{recipe}-batch{batch}", rows, tuned))
    return found
