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
from cellbench.report.answers import Answer, list_some
from cellbench.report.part import Report
from cellbench.report.take import Take
from cellbench.suites.augment.code.writer import code_command, seeds_like, why_no_code, write_code
from cellbench.suites.augment.report import swept, swept_words, words, workers
from cellbench.suites.augment.report.swept import SweptContest
from cellbench.suites.augment.search.report import Found, searches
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

    def title(self, analysis: FamilyAnalysis) -> str:
        data = (record.provenance["data"] for record in analysis.results.latest)
        return f"Loading {list_some(data) or analysis.results.data or analysis.results.name}"

    def codes(self, families: list[FamilyAnalysis], records: list[Record]) -> list[Take]:
        """For each of these cells' rows. Among many, only the command that prints it."""
        results, found = {one.results.name: one.results for one in families}, []
        for record in (record for record in records if not why_no_code(record)):
            own, cell = results[record.cell.family], record.cell
            name = " ".join(filter(None, [cell.family.partition("@")[2], cell.implementation]))
            if len(records) > _MOST_WITH_CODE:
                found.append(Take(f"{name} for {cell.recipe}:", code_command(own.store, record)))
            else:
                found.append(_loader_of(name, seeds_like(record, own.records)))
        return found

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
            leaders = {
                contest.recipe: comparison.record(contest.leaders[0], contest.recipe)
                for contest in analysis.contests[comparison.name]
            }
            own = [
                replace(one, takes=self.codes([analysis], [leaders[one.subject]]))
                if one.is_prominent and one.subject in leaders
                else one
                for one in own
            ]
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
        found = {name: [*map(_with_code, listed)] for name, listed in own if listed}
        for name, contest, families in self.sweeps(analyses):
            cell, rows = contest.first.cell, (member.row for member in contest.members.values())
            is_diagnostic = any(row["status"] != "valid" for row in rows)
            subject, sentence = f"{cell.recipe}, batch {cell.batch}", swept_words.sentence(contest)
            takes = self.codes(families, [contest.members[contest.leaders[0]].record])
            answer = Answer(subject, sentence, is_diagnostic, takes=takes)
            found.setdefault(f"{name}-sweep", []).append(answer)
        advice = workers.advise_workers(analyses)
        for one in sorted(advice, key=lambda one: -max(one.throughputs.values())):
            subject = f"{one.implementation}, {one.recipe}"
            sentence = f"Of the numbers of workers, {one.words}."
            count = next(iter(one.feeding), one.fewest)
            takes = [Take(f"For {subject}:", f"DataLoader(..., num_workers={count})")]
            answer = Answer(subject, sentence, one.is_diagnostic, takes=takes)
            found.setdefault("workers", []).append(answer)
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


def _loader_of(name: str, seeds: list[Record]) -> Take:
    caption = f"The loader of {name} for {seeds[0].cell.recipe}. Save it as loader.py:"
    return Take(caption, write_code(seeds))


def _with_code(found: Found) -> Answer:
    answer, winner = found.answer, found.winner
    if not winner or why_no_code(winner.records[0]):
        return answer
    return replace(answer, takes=[_loader_of(winner.way.words, winner.records), *answer.takes])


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
