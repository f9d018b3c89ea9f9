"""Which runtime to choose for one model, in words."""

import functools
import math
from dataclasses import dataclass, replace

from cellbench.suite import (
    Answer,
    Contest,
    FamilyAnalysis,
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


@dataclass(frozen=True)
class Choice:
    recipe: str
    rows: list[Row]  # by batch, then the fastest first
    contests: dict[int, Contest]  # by batch
    limit_ms: float

    @property
    def answers(self) -> list[Answer]:
        found = []
        if self.limit_ms:
            is_diagnostic = any(contest.is_diagnostic for contest in self.contests.values())
            subject = f"{self.recipe}, p95 within {_ms(self.limit_ms)}"
            found.append(Answer(subject, self.describe_fit(), is_diagnostic))
        for batch, contest in self.contests.items():
            words = self._lead(contest, told=" ".join(one.sentence for one in found))
            found.append(Answer(f"{self.recipe}, batch {batch}", words, contest.is_diagnostic))
        found += [Answer(f"{self.recipe}, not ranked", words) for words in self._unranked()]
        return [
            replace(one, sentence=f"{one.sentence} {self.inputs}") for one in found[:1]
        ] + found[1:]

    @property
    def inputs(self) -> str:
        """What was timed, in a sentence."""
        record = self.rows[0].record
        shapes: dict[str, list[str]] = {}
        for name, one in record.spec.work.get("inputs", {}).items():
            shape = "×".join(map(str, one["shape"])) or "scalar"
            shapes.setdefault(f"{one['type']} {shape}", []).append(name)
        parts = "; ".join(f"{' and '.join(names)}, {kind}" for kind, names in shapes.items())
        words = record.provenance.get("timed_on", "inputs of an unrecorded shape")
        return f"Timed on {words}{': ' * bool(parts)}{parts}."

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
        doubts = sorted((r for r in able if r.fit == UNDECIDED), key=lambda r: -_rate(r))
        if not self.candidates:
            nearest = min(doubts or able, key=lambda row: row.figure("wall_time"))
            state = "is shown to fit" if doubts else "fits"
            return (
                f"No row {state}. The nearest is {nearest.label}, with {_describe_tail(nearest)}."
            )
        best = self.candidates[0]
        words = [f"{best.label} fits, with {_describe_rate(best)} and {_describe_tail(best)}."]
        if rivals := self.candidates[1:]:
            has_batches = any(row.batch != best.batch for row in rivals)
            names, own = [row.name for row in self.candidates], self.contests[best.batch]
            lead = describe_lead(self._among(self.candidates) if has_batches else own.among(names))
            words.append(f"Of those that fit, {lead}")
        words += [f"It {best.lossy_by}, and {best.describe_loss()}."] if best.lossy_by else []
        words += [
            f"{row.label} may be faster, but is not shown to fit, with {_describe_tail(row)}."
            for row in doubts[:1]
            if _rate(row) > _rate(best)
        ]
        return " ".join(words)

    def _among(self, rows: list[Row]) -> Contest:
        """Across the batch sizes."""
        speeds = {row.label: self.contests[row.batch].speeds[row.name] for row in rows}
        return replace(self.contests[rows[0].batch], speeds=speeds).among([*speeds])

    def _lead(self, contest: Contest, told: str) -> str:
        rows = {row.name: row for row in self.rows if row.batch == contest.batch}
        first, *others = contest.places
        words = [describe_lead(contest) if others else f"{first}: {_describe_rate(rows[first])}."]
        lossy = [rows[name] for name in contest.places if rows[name].lossy_by]
        fresh = (row for row in lossy if row.describe_loss() not in told)
        words += [f"{row.name} {row.lossy_by}, and {row.describe_loss()}." for row in fresh]
        if rows[first].lossy_by and (exact := [n for n in others if not rows[n].lossy_by]):
            share = contest.places[exact[0]].ratio
            words.append(f"The fastest with no loss is {exact[0]}, at {share:.2f}× its speed.")
        return " ".join(words)

    def _unranked(self) -> list[str]:
        wrong = dict.fromkeys(row.name for row in self.rows if not row.is_right)
        gains: dict[tuple[str, str], list[str]] = {}
        for row in (row for row in self.rows if row.is_right and not row.may_win):
            own = gains.setdefault((row.name, f"{row.lossy_by}, and {row.describe_loss()}"), [])
            if contest := self.contests.get(row.batch):
                share = _rate(row) / contest.rates[contest.leaders[0]]
                speed = "" if own else " the leader's speed"
                own.append(f"{share:.2f}×{speed} at batch {row.batch}")
        lines = [
            f"{name} might give {', and '.join(own)}. But it {why}." if own else f"{name} {why}."
            for (name, why), own in gains.items()
        ]
        return lines + [f"{', '.join(wrong)}: the answers differ from the model's."] * bool(wrong)


def choices(analysis: FamilyAnalysis) -> list[Choice]:
    """For each model, from the batch sizes that the latest run asked for."""
    results, found = analysis.results, []
    asked = {(*cell.row, cell.batch) for cell in results.request.cells(results.name)}
    for comparison in analysis.latest:
        contests = analysis.contests[comparison.name]
        rates = {(n, one.recipe, one.batch): rate for one in contests for n, rate in _rates(one)}
        rows = []
        for figures in comparison.summary[comparison.summary["is_current"]].to_dict("records"):
            key = figures["implementation"], figures["recipe"], figures["batch"]
            own = {str(name): value for name, value in figures.items()}
            own |= {"throughput_median": rates[key]} if key in rates else {}
            rows += [Row(comparison.seeds[key], analysis.view, own)] * (key in asked or not asked)
        rows.sort(key=lambda row: (row.batch, not row.may_win, not row.is_right, -_rate(row)))
        for recipe in dict.fromkeys(row.record.cell.recipe for row in rows):
            its_rows = [row for row in rows if row.record.cell.recipe == recipe]
            by_batch = {one.batch: one for one in contests if one.recipe == recipe}
            its_contests = {r.batch: by_batch[r.batch] for r in its_rows if r.batch in by_batch}
            found.append(Choice(recipe, its_rows, its_contests, analysis.view.get("latency_ms", 0)))
    return found


def _rates(contest: Contest) -> list[tuple[str, float]]:
    """From which the ratios follow, also for the rows that may not win."""
    leader = contest.leaders[0]
    pairs = ((name, contest.among([leader, name]).places) for name in contest.speeds)
    return [(n, contest.rates[leader] * two[n].ratio / two[leader].ratio) for n, two in pairs]


def _rate(row: Row) -> float:
    return row.figure("throughput")


def _describe_rate(row: Row) -> str:
    _, low, high = mean_ratio([one.metrics["throughput"]["value"] for one in row.records])
    middle = math.sqrt(low * high)
    ends = "–".join(describe_figure(_rate(row) * end / middle) for end in (low, high))
    rate = describe_quantity(_rate(row), "samples/s")
    return f"{rate} ({ends if row.records[1:] else 'one seed'})"


def _describe_tail(row: Row) -> str:
    tail = row.tail()
    if math.isnan(tail.value):
        return f"a median of {_ms(row.figure('wall_time'))}"
    bound = f"at most {_ms(tail.high)}" if math.isfinite(tail.high) else "too few steps for a bound"
    return f"a p95 of {_ms(tail.value)} ({bound})"


def _ms(value: float) -> str:
    return describe_quantity(value, "ms")
