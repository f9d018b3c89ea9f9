"""What a search found, in words and tables."""

import functools
import json
from dataclasses import dataclass

from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.intervals import mean_ratio
from cellbench.analysis.places import Ratio
from cellbench.analysis.results import FamilyResults
from cellbench.core.cell import Cell
from cellbench.core.metrics import describe_figure
from cellbench.core.record import Record, describe_failed_gates
from cellbench.core.spec import Json
from cellbench.report.answers import Answer, describe_ratio
from cellbench.report.take import Take
from cellbench.suites.augment.code.writer import code_command
from cellbench.suites.augment.formats.table import FILES
from cellbench.suites.augment.search.family import SEARCH_FILE
from cellbench.suites.augment.search.stages import (
    FINAL,
    LIBRARIES_STAGE,
    WORKERS,
    raced_rate,
    score,
)
from cellbench.suites.augment.search.ways import YARDSTICK, Way, way_of
from cellbench.suites.augment.shares import FED_SHARE, describe_share, is_fed, rate_of, shares_of


@dataclass(frozen=True)
class Entry:
    """One way, in one stage."""

    way: Way
    records: list[Record]
    fault: str  # why it is not ranked

    @property
    def score(self) -> float:
        return 0 if self.fault else mean_ratio([*map(score, self.records)])[0]

    @property
    def rate(self) -> str:
        return describe_figure(rate_of(self.records))

    @property
    def share(self) -> str:
        return describe_share(self.records) if shares_of(self.records) else ""

    @property
    def work(self) -> Json:
        return self.records[0].gates.get("same_work", {})

    def against(self, other: "Entry") -> Ratio:
        """By their rates. A loader can move a model's own rate, and so the shares."""
        pairs = zip(self.records, other.records, strict=True)
        return Ratio(
            *mean_ratio([raced_rate(own) / raced_rate(its) for own, its in pairs]),
            len(self.records),
        )


@dataclass(frozen=True)
class Found:
    results: FamilyResults
    stored: Json

    @functools.cached_property
    def stages(self) -> dict[str, list[Entry]]:
        """The best first."""
        records, found = {one.cell: one for one in self.results.records}, {}
        for stage, tried in self.stored["stages"].items():
            cells: dict[str, list[Cell]] = {}
            for name, seed in tried:
                own = self.results.name, name, self.stored["recipe"], seed, self.stored["batch"]
                cells.setdefault(name, []).append(Cell(*own))
            entries = (self._entry(own, records) for own in cells.values())
            found[stage] = sorted(entries, key=lambda entry: -entry.score)
        return found

    @property
    def winner(self) -> Entry | None:
        final = (one for one in self.stages.get(FINAL, ()) if not one.fault)
        return next((one for one in final if one.way.name == self.stored["winner"]), None)

    @property
    def answer(self) -> Answer:
        subject = f"{self.stored['recipe']}, batch {self.stored['batch']}"
        if not (winner := self.winner):
            return Answer(subject, "no way to load the images was confirmed.", None, self._faults)
        final = [one for one in self.stages[FINAL] if one.way != winner.way and not one.fault]
        usual = next((one for one in final if one.way.library == YARDSTICK), None)
        first = winner.records[0]
        model = first.spec.work["settings"].get("consumer")
        words = f"{winner.way.words} and {winner.way.workers_in_words} "
        if model:
            words += (
                f"trains {model} at {winner.rate} images/s, which is {winner.share} of its own rate"
            )
        else:
            words += f"loads {winner.rate} images/s"
        if usual:
            gain = describe_ratio(winner.against(usual))
            words += f", {'and ' * bool(model)}{gain} as fast as {usual.way.words}"
        remarks = self._feeding(winner) if model else []
        if winner.work.get("mark") != "same":
            remarks.append(f"Its work is {winner.work['mark']}: {winner.work['detail']}.")
        remarks += [_describe_rival(one, winner) for one in final if one is not usual]
        if usual and first.provenance["reading"]["format"] != FILES:
            remarks.append("ImageFolder reads no shards, so its transforms ran on the same stream.")
        if why := self.stored["left_out"].get(YARDSTICK):
            remarks.append(f"It has no yardstick, as {why}.")
        if absent := ", ".join(self.stored["absent"]):
            remarks.append(f"Not installed, and might win: {absent}.")
        is_diagnostic = any(record.reasons for one in (winner, *final) for record in one.records)
        takes = [Take("To install the others:", self.stored["install"])] if absent else []
        return Answer(subject, f"{words}.", is_diagnostic, [*remarks, *self._faults], takes=takes)

    @property
    def lines(self) -> list[str]:
        answer = self.answer
        lines = [f"{answer.subject}: {answer.sentence}", *(f"  {one}" for one in answer.remarks)]
        lines += [f"  {take.caption} {take.code}" for take in answer.takes]
        if answer.is_diagnostic:
            reasons = (why for one in self.stages[FINAL] for r in one.records for why in r.reasons)
            lines.append(f"  The figures are diagnostic, and may be off: {next(reasons)}.")
        if winner := self.winner:
            lines.append(f"  For its code: {code_command(self.results.store, winner.records[0])}")
        return lines

    @property
    def _faults(self) -> list[str]:
        entries = (one for own in self.stages.values() for one in own if one.fault)
        return [*dict.fromkeys(f"Left out: {one.way.words}, as {one.fault}." for one in entries)]

    def _feeding(self, winner: Entry) -> list[str]:
        ranked = [one for one in self.stages[LIBRARIES_STAGE] if not one.fault]
        fed, starved = (
            ", ".join(
                f"{one.way.words} {one.share}" for one in ranked if is_fed(one.records) == wanted
            )
            for wanted in (True, False)
        )
        basis = f"With {ranked[0].way.workers_in_words}, in one seed each"
        keeps = f"it fed, at {FED_SHARE:.0%} or more"
        if fed:
            lines = [f"{basis}, these keep {keeps}: {fed}."]
            lines += [f"These do not: {starved}."] * bool(starved)
        else:
            lines = [f"{basis}, none keeps {keeps}: {starved}."]
        tried = sorted(self.stages[WORKERS], key=lambda one: one.way.workers)
        shares = ", ".join(f"{one.share} with {one.way.workers}" for one in tried if not one.fault)
        state = {True: "keep it fed", None: "may keep it fed", False: ""}[is_fed(winner.records)]
        verdict = f"The fewest workers that {state}: {winner.way.workers}"
        return [*lines, f"{verdict if state else 'No number of workers keeps it fed'} ({shares})."]

    def _entry(self, cells: list[Cell], records: dict[Cell, Record]) -> Entry:
        own, way = (
            [records[cell] for cell in cells if cell in records],
            way_of(cells[0].implementation),
        )
        assert way
        failures = (self.results.store.last_failure(cell) for cell in cells if cell not in records)
        faults = [f"it failed: {why}" if why else "a cell is missing" for why in failures]
        faults += [
            why for one in own if not one.did_its_work for why in describe_failed_gates(one.gates)
        ]
        return Entry(way, own, next(iter(faults), ""))


def searches(analysis: FamilyAnalysis) -> list[Found]:
    """Those of the latest run."""
    return read_searches(analysis.results) if analysis.view.get("search") else []


def read_searches(results: FamilyResults) -> list[Found]:
    file = results.store.root / results.name / SEARCH_FILE
    stored = json.loads(file.read_bytes())["searches"] if file.is_file() else []
    return [Found(results, one) for one in stored]


def _describe_rival(rival: Entry, winner: Entry) -> str:
    ratio = rival.against(winner)
    state = {
        "level": "is level with it",
        "slower": "is slower",
        "undecided": "cannot be told from it",
    }
    return f"{rival.way.words} {state[ratio.standing]}, at {describe_ratio(ratio)}."
