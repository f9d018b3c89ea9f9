"""Which runtime to choose for one model, in words."""

import functools
import math
from dataclasses import dataclass, replace
from typing import ClassVar

from cellbench.suite import (
    Answer,
    Contest,
    Json,
    describe_figure,
    describe_lead,
    describe_quantity,
    mean_ratio,
)
from cellbench.suites.inference.bounds import BEYOND, UNDECIDED, WITHIN
from cellbench.suites.inference.seeds import STEPS_FOR, Seeds


@dataclass(frozen=True)
class Row(Seeds):
    """One runtime at one batch size."""

    figures: Json  # of the summary

    @property
    def label(self) -> str:
        return f"{self.name} at batch {self.batch}"

    def figure(self, metric: str) -> float:
        if metric in STEPS_FOR:
            return self.tail(metric).value
        return float(self.figures[f"{metric}_median"])

    @property
    def rate(self) -> float:
        return self.figure("throughput")

    @property
    def latency_ms(self) -> float:
        """The usual value of what a limit is on."""
        return self.figure("wall_time")

    def describe_rate(self) -> str:
        _, low, high = mean_ratio([one.metrics["throughput"]["value"] for one in self.records])
        middle = math.sqrt(low * high)
        ends = "–".join(describe_figure(self.rate * end / middle) for end in (low, high))
        rate = describe_quantity(self.rate, f"{self.record.counts}/s")
        return f"{rate} ({ends if self.records[1:] else 'one seed'})"

    def describe_latency(self) -> str:
        if math.isnan((tail := self.tail()).value):
            return f"a median of {in_ms(self.latency_ms)}"
        is_bound = math.isfinite(tail.high)
        bound = f"at most {in_ms(tail.high)}" if is_bound else "too few steps for a bound"
        return f"a p95 of {in_ms(tail.value)} ({bound})"


@dataclass(frozen=True)
class Choice:
    recipe: str
    rows: list[Row]  # by batch, then the fastest first
    contests: dict[int, Contest]  # by batch
    limit_ms: float

    limited: ClassVar[str] = "p95"
    calling: ClassVar[str] = "Its inputs are NumPy arrays by name. "
    legend: ClassVar[str] = (
        "p95 is the time within which 95 of 100 batches are answered. "
        "Start is the time from a new process to its first answer."
    )
    # Each column's metric, and the size of its unit in the stored one.
    columns: ClassVar[dict[str, tuple[str, float]]] = {
        "samples/s": ("throughput", 1),
        "median ms": ("wall_time", 1),
        "p95 ms": ("wall_time_p95", 1),
        "p99 ms": ("wall_time_p99", 1),
        "memory MiB": ("resident_memory", 1),
        "GPU MiB": ("peak_gpu_memory", 1),
        "disk MB": ("model_size", 1),
        "start s": ("first_answer_time", 1e3),
        "build s": ("build_time", 1e3),
        "mJ/sample": ("energy_per_sample", 1e-3),
    }

    @property
    def title(self) -> str:
        return self.recipe

    @property
    def subject(self) -> tuple[str, str]:
        """The model and its input."""
        return f"Serving {self.recipe}", self._timed_on

    @property
    def is_disputed(self) -> bool:
        return False

    @property
    def order(self) -> tuple[str, int]:
        return "", 0

    @property
    def answers(self) -> list[Answer]:
        found = []
        if self.limit_ms:
            is_diagnostic = any(contest.is_diagnostic for contest in self.contests.values())
            subject = f"{self.title}, {self.limited} within {in_ms(self.limit_ms)}"
            found.append(Answer(subject, self.describe_fit(), is_diagnostic))
        for batch, contest in self.contests.items():
            words = self._lead(contest, told=" ".join(one.sentence for one in found))
            subject, remarks = f"{self.title}, batch {batch}", self._remarks(contest)
            found.append(Answer(subject, words, contest.is_diagnostic, remarks))
        found += [Answer(f"{self.title}, not ranked", words) for words in self._unranked()]
        return [replace(one, remarks=[*one.remarks, self.inputs]) for one in found[:1]] + found[1:]

    @property
    def inputs(self) -> str:
        """What was timed, in a sentence."""
        return f"Timed on {self._timed_on}."

    @property
    def _timed_on(self) -> str:
        record = self.rows[0].record
        shapes: dict[str, list[str]] = {}
        for name, one in record.spec.work.get("inputs", {}).items():
            shape = "×".join(map(str, one["shape"])) or "scalar"
            shapes.setdefault(f"{one['type']} {shape}", []).append(name)
        parts = "; ".join(f"{' and '.join(names)}, {kind}" for kind, names in shapes.items())
        words = record.provenance.get("timed_on", "inputs of an unrecorded shape")
        return f"{words}{': ' * bool(parts)}{parts}"

    @functools.cached_property
    def candidates(self) -> list[Row]:
        """Those that may win and that fit, with the most throughput first."""
        rows = {row.label: row for row in self.rows if row.may_win and row.fit == WITHIN}
        return [rows[label] for label in self._among([*rows.values()]).places] if rows else []

    @property
    def served(self) -> list[Row]:
        """The best row of each runtime that may win. The winner comes first."""
        firsts: dict[str, Row] = {}
        for row in (*self.candidates, *(row for row in self.rows if row.may_win)):
            firsts.setdefault(row.name, row)
        return [*firsts.values()]

    @property
    def fit(self) -> str:
        found = {row.fit for row in self.rows if row.may_win}
        return next((one for one in (WITHIN, UNDECIDED) if one in found), BEYOND)

    def describe_fit(self) -> str:
        if not (able := [row for row in self.rows if row.may_win]):
            return "No row that gives the model's answers was measured."
        doubts = sorted((r for r in able if r.fit == UNDECIDED), key=lambda r: -r.rate)
        if not self.candidates:
            nearest = min(doubts or able, key=lambda row: row.latency_ms)
            state = "is shown to fit" if doubts else "fits"
            latency = nearest.describe_latency()
            return f"No row {state}. The nearest is {nearest.label}, with {latency}."
        best = self.candidates[0]
        words = [f"{best.label} fits, with {best.describe_rate()} and {best.describe_latency()}."]
        if rivals := self.candidates[1:]:
            has_batches = any(row.batch != best.batch for row in rivals)
            names, own = [row.name for row in self.candidates], self.contests[best.batch]
            lead = describe_lead(self._among(self.candidates) if has_batches else own.among(names))
            words.append(f"Of those that fit, {lead}")
        words += [f"It {best.lossy_by}, and {best.describe_loss()}."] if best.lossy_by else []
        words += [
            f"{row.label} may be faster, but is not shown to fit, with {row.describe_latency()}."
            for row in doubts[:1]
            if row.rate > best.rate
        ]
        return " ".join(words)

    def _among(self, rows: list[Row]) -> Contest:
        """Across the batch sizes."""
        speeds = {row.label: self.contests[row.batch].speeds[row.name] for row in rows}
        return replace(self.contests[rows[0].batch], speeds=speeds).among([*speeds])

    def _lead(self, contest: Contest, told: str) -> str:
        rows = {row.name: row for row in self.rows if row.batch == contest.batch}
        first, *others = contest.places
        words = [describe_lead(contest) if others else f"{first}: {rows[first].describe_rate()}."]
        lossy = [rows[name] for name in contest.places if rows[name].lossy_by]
        fresh = (row for row in lossy if row.describe_loss() not in told)
        words += [f"{row.name} {row.lossy_by}, and {row.describe_loss()}." for row in fresh]
        return " ".join(words)

    def _remarks(self, contest: Contest) -> list[str]:
        return self._describe_exact(contest)

    def _describe_exact(self, contest: Contest) -> list[str]:
        """Where a lossy row leads."""
        exact = {row.name for row in self.rows if row.batch == contest.batch and not row.lossy_by}
        best = next((name for name in contest.places if name in exact), contest.leaders[0])
        share = contest.places[best].ratio
        words = f"The fastest with no loss is {best}, at {share:.2f}× the leader's speed."
        return [words] * (best != contest.leaders[0])

    def _is_told_apart(self, row: Row) -> bool:
        return row.is_right and not row.may_win

    def _unranked(self) -> list[str]:
        wrong = dict.fromkeys(row.name for row in self.rows if not row.is_right)
        gains: dict[tuple[str, str], list[str]] = {}
        for row in (row for row in self.rows if self._is_told_apart(row)):
            own = gains.setdefault((row.name, f"{row.lossy_by}, and {row.describe_loss()}"), [])
            if contest := self.contests.get(row.batch):
                share = row.rate / contest.rates[contest.leaders[0]]
                speed = "" if own else " the leader's speed"
                own.append(f"{share:.2f}×{speed} at batch {row.batch}")
        lines = [
            f"{name} might give {', and '.join(own)}. But it {why}." if own else f"{name} {why}."
            for (name, why), own in gains.items()
        ]
        return lines + [f"{', '.join(wrong)}: the answers differ from the model's."] * bool(wrong)


def in_ms(value: float) -> str:
    return describe_quantity(value, "ms")
