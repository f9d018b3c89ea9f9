"""The models' part of the report: the gates between engines, the studies and the checklist."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.report.answers import Answer
from cellbench.report.part import Report, Selection
from cellbench.report.rows import align
from cellbench.suites.models.gates import engine_gates
from cellbench.suites.models.report import study_tables
from cellbench.suites.models.report.checklist import Point, checklist
from cellbench.suites.models.report.studies import model_studies
from cellbench.suites.models.studies.names import STUDIES

if TYPE_CHECKING:
    from cellbench.report.drawing import Plot, Styles


class ModelReport(Report):
    names_data = samples_are_alike = shows_each_cell = True
    template = Path(__file__).with_name("models.html")
    studies, study_tables = staticmethod(model_studies), study_tables  # for the template

    def gates(
        self, records: list[Record], current: list[Record], limits: dict[str, float]
    ) -> Iterable[Json]:
        return engine_gates([record for record in current if record.is_row], limits)

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        studies = model_studies(analysis.results)
        return super().answers(analysis) + [a for one in studies for a in study_tables.answers(one)]

    def describe(self, analysis: FamilyAnalysis) -> list[str]:
        lines = super().describe(analysis)
        for one in model_studies(analysis.results):
            own = [*align(study_tables.tabulate_study(one)), *study_tables.remarks(one)]
            lines += [one.title, *(f"  {line}" for line in own)]
        return lines

    def points(self, analyses: list[FamilyAnalysis]) -> list[Point]:
        return checklist((one.results, one.results.records) for one in analyses)

    def closing(self, selections: list[Selection]) -> list[str]:
        lines = [
            f"  {number:>2}. {point.state:<13}  {point.title}: {point.detail}"
            for number, point in enumerate(checklist(selections), 1)
        ]
        return lines and ["", "Checklist", *lines]

    def tables(self, analysis: FamilyAnalysis) -> dict[str, pd.DataFrame | None]:
        studies = model_studies(analysis.results)
        tables = {name: [one.table for one in studies if one.study == name] for name in STUDIES}
        return {k: pd.concat(own, ignore_index=True) if own else None for k, own in tables.items()}

    def plots(self, analysis: FamilyAnalysis, styles: "Styles", folder: Path) -> "list[Plot]":
        from cellbench.suites.models.report.study_plots import write_study_plots

        return list(write_study_plots(model_studies(analysis.results), styles, folder).values())
