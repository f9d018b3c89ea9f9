"""The pipelines' part of the report: a ranking, and whether a row would keep a model fed."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cellbench.analysis import ranking
from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.report.answers import Answer
from cellbench.report.part import Report
from cellbench.suites.augment.code.writer import code_command, why_no_code, write_code
from cellbench.suites.augment.report import swept, swept_words, words, workers
from cellbench.suites.augment.report.swept import SweptContest
from cellbench.suites.augment.search.report import searches
from cellbench.suites.augment.shares import FED_SHARE

if TYPE_CHECKING:  # matplotlib takes a second to import
    from cellbench.report.drawing import Plot, Styles

_MOST_LINES = 12
_MOST_WITH_CODE = 60


class PipelineReport(Report):
    ranks_recipes_together = samples_are_alike = True
    template = Path(__file__).with_name("pipelines.html")
    ranking, words, workers = ranking, words, workers  # for the template
    swept, swept_words, searches = swept, swept_words, staticmethod(searches)
    write_code = staticmethod(write_code)

    def code_of(self, analysis: FamilyAnalysis, record: Record, rows: int) -> str:
        """Among many rows, only the command that prints it."""
        if why_no_code(record):
            return ""
        if rows > _MOST_WITH_CODE:
            return code_command(analysis.results.store, record)
        row = (
            one
            for one in analysis.results.records
            if replace(one.cell, seed=record.cell.seed) == record.cell
        )
        return write_code([one for one in row if one.spec == record.spec])

    def is_shown_alone(self, analysis: FamilyAnalysis) -> bool:
        return not (swept.is_swept(analysis) or searches(analysis))

    def overview_tables(self, analyses: list[FamilyAnalysis]) -> dict[str, pd.DataFrame]:
        contests = swept.latest_contests(analyses).items()
        return {
            f"{name}/ranking": swept.ranking_table(swept.contests_of(own)) for name, own in contests
        }

    def sweeps(
        self, analyses: list[FamilyAnalysis]
    ) -> list[tuple[str, SweptContest, list[FamilyAnalysis]]]:
        contests = swept.latest_contests(analyses).items()
        sweeps = ((name, own) for name, own in contests if any(map(swept.is_swept, own)))
        return [(name, contest, own) for name, own in sweeps for contest in swept.contests_of(own)]

    def gates(
        self, records: list[Record], current: list[Record], limits: dict[str, float]
    ) -> Iterable[Json]:
        """`same_order`: for a seed, every implementation read the same files in the same order."""
        groups: dict[tuple[str, int, int], list[Record]] = {}
        for record in records:
            if "file_order" in record.provenance:
                key = (record.spec.setup, record.cell.batch, record.cell.seed)
                groups.setdefault(key, []).append(record)
        return [_same_order(group) for group in groups.values()]

    def annotate(self, summary: pd.DataFrame, view: dict[str, float]) -> None:
        for metric, enough in (
            ("throughput", view.get("model_rate")),
            ("share_of_step", FED_SHARE),
        ):
            if enough:
                summary.loc[summary[f"{metric}_max"] > 0, "feeds_model"] = "no"
                summary.loc[summary[f"{metric}_max"] >= enough, "feeds_model"] = "borderline"
                summary.loc[summary[f"{metric}_min"] >= enough, "feeds_model"] = "yes"

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        found = []
        for comparison in analysis.latest:
            own = words.answers(analysis, comparison)
            if len(own) > 1:
                wins = words.describe_wins(analysis, comparison)
                own.insert(0, Answer("", wins, any(one.is_diagnostic for one in own)))
            if len(analysis.latest) > 1:
                batch = f"batch {comparison.records[0].cell.batch}"
                own = [replace(a, subject=f"{a.subject}, {batch}".removeprefix(", ")) for a in own]
            found += own
        return found

    def overview_answers(self, analyses: list[FamilyAnalysis]) -> dict[str, list[Answer]]:
        own = ((one.results.name, searches(one)) for one in analyses)
        found = {name: [one.answer for one in listed] for name, listed in own if listed}
        for name, contest, _ in self.sweeps(analyses):
            cell, rows = contest.first.cell, (member.row for member in contest.members.values())
            is_diagnostic = any(row["status"] != "valid" for row in rows)
            answer = Answer(
                f"{cell.recipe}, batch {cell.batch}", swept_words.sentence(contest), is_diagnostic
            )
            found.setdefault(f"{name}-sweep", []).append(answer)
        advice = workers.advise_workers(analyses)
        for one in sorted(advice, key=lambda one: -max(one.throughputs.values())):
            subject = f"{one.implementation}, {one.recipe}"
            sentence = f"Of the numbers of workers, {one.words}."
            found.setdefault("workers", []).append(Answer(subject, sentence, one.is_diagnostic))
        return found

    def describe(self, analysis: FamilyAnalysis) -> list[str]:
        lines = []
        for comparison in analysis.latest:
            lines += words.describe_ranking(analysis, comparison)
            if rate := analysis.view.get("model_rate"):
                lines.append(f"  Would it keep a model fed at {rate:,g} samples/s?")
                lines += [f"    {line}" for line in words.describe_feeding(comparison)]
            elif row := analysis.results.request.measured_view.get("model_rate"):
                lines.append(f"  Missing model_rate: {row} has no rate in samples/s.")
        for comparison in analysis.earlier:
            lines.append(
                f"  From earlier requests, and only in the report: {len(comparison.summary)} "
                f"row(s) on {comparison.records[0].provenance.get('data', 'other data')}."
            )
        return lines

    def overview(self, analyses: list[FamilyAnalysis]) -> list[str]:
        advice = workers.advise_workers(analyses)
        lines = [
            f"  {one.family} {one.implementation} {one.recipe} batch{one.batch}: {one.words}"
            + (" (diagnostic)" if one.is_diagnostic else "")
            for one in advice[:_MOST_LINES]
        ]
        lines += ["  The report has the rest."] if len(advice) > _MOST_LINES else []
        ranked = [line for sweep in self.sweeps(analyses) for line in swept_words.describe(*sweep)]
        ranked += [line for one in analyses for found in searches(one) for line in found.lines]
        return [*ranked, *(lines and ["How many workers:", *lines])]

    def overview_plots(
        self, analyses: list[FamilyAnalysis], styles: "Styles", folder: Path
    ) -> "list[Plot]":
        from cellbench.suites.augment.report.workers_plot import draw_workers

        for earlier in ("workers.svg", "workers.png"):
            (folder / earlier).unlink(missing_ok=True)
        advice = workers.advise_workers(analyses)
        return [draw_workers(advice, styles, folder)] if advice else []


def _same_order(group: list[Record]) -> Json:
    implementations = len({record.cell.implementation for record in group})
    orders = len({record.provenance["file_order"] for record in group})
    return {
        "gate": "same_order",
        "passed": orders == 1 if implementations > 1 else None,
        "detail": (
            f"{implementations} implementation(s) were given {orders} file order(s) "
            f"for seed {group[0].cell.seed}"
        ),
        "cells": [str(record.cell.path) for record in group],
    }
