"""A suite's part of the tables, the page and the terminal's summary."""

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

import pandas as pd

from cellbench.analysis.analyst import Analyst, analyst_of
from cellbench.analysis.comparison import Comparison
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.results import FamilyResults
from cellbench.analysis.summary import distinct_phrases
from cellbench.core.record import Record
from cellbench.report import rows
from cellbench.report.answers import Answer, list_some, usual_answers

if TYPE_CHECKING:  # matplotlib takes a second to import
    from cellbench.report.drawing import Plot, Styles

Selection = tuple[FamilyResults, list[Record]]  # some of a family's cells
_MOST_LINES = 12
_TOLD_IN_FULL = tuple(f"the {gate} gate" for gate in ("model", "shape", "quality", "same_work"))


class Report(Analyst):
    """Each method has a default, which gives a table and a plot for each metric."""

    # A Jinja file, with any of the macros of templates/usual.html.
    template: ClassVar[Path] = Path(__file__).with_name("templates") / "usual.html"
    samples_are_alike: ClassVar[bool] = False  # so that recipes' throughputs share a plot's axis
    shows_each_cell: ClassVar[bool] = False  # in `cellbench show` of a folder

    def title(self, analysis: FamilyAnalysis) -> str:
        """What was measured. It heads the page, or the family's part of it."""
        results = analysis.results
        rows = analysis.coverage[analysis.coverage["state"] != "unsupported"]
        pairs = (name.replace("..", " → ") for name in rows["implementation"] if ".." in name)
        work = f"{results.name} on {results.data}" if self.names_data else list_some(rows["recipe"])
        return ": ".join(filter(None, [work, list_some(pairs)])) or results.name

    def is_shown_alone(self, analysis: FamilyAnalysis) -> bool:
        """Or else only in the overview, with no words, plots or details of its own."""
        return True

    def answers(self, analysis: FamilyAnalysis) -> list[Answer]:
        """They lead the page. The first stands for the family, where there are several."""
        return usual_answers(analysis)

    def overview_answers(self, analyses: list[FamilyAnalysis]) -> dict[str, list[Answer]]:
        """On families that are not shown alone, by a name for them."""
        return {}

    def describe(self, analysis: FamilyAnalysis) -> list[str]:
        """The terminal's lines."""
        return [line for one in analysis.comparisons for line in _describe_rows(analysis, one)]

    def describe_doubts(self, analysis: FamilyAnalysis) -> list[str]:
        """The terminal's lines on why the latest cells are diagnostic."""
        return [f"  {line}" for one in analysis.latest for line in rows.describe_doubts(one)]

    def overview(self, analyses: list[FamilyAnalysis]) -> list[str]:
        """The terminal's lines on all its families together."""
        return []

    def closing(self, selections: list[Selection]) -> list[str]:
        """The last lines of `cellbench show`."""
        return []

    def tables(self, analysis: FamilyAnalysis) -> dict[str, pd.DataFrame | None]:
        """More CSV files, by name. None removes an earlier one."""
        return {}

    def overview_tables(self, analyses: list[FamilyAnalysis]) -> dict[str, pd.DataFrame]:
        """CSV files on all its families together, by their paths in the results folder."""
        return {}

    def files(self, analysis: FamilyAnalysis) -> dict[str, bytes]:
        """Other files in the family's folder, by name."""
        return {}

    def plots(self, analysis: FamilyAnalysis, styles: "Styles", folder: Path) -> "list[Plot]":
        """Draws more plots in the folder."""
        return []

    def overview_plots(
        self, analyses: list[FamilyAnalysis], styles: "Styles", folder: Path
    ) -> "list[Plot]":
        """Draws plots of all its families together."""
        return []


_USUAL = Report()


def report_of(family: str) -> Report:
    return found if isinstance(found := analyst_of(family), Report) else _USUAL


def by_suite(analyses: list[FamilyAnalysis]) -> list[tuple[Report, list[FamilyAnalysis]]]:
    groups: dict[Report, list[FamilyAnalysis]] = {}
    for analysis in analyses:
        groups.setdefault(report_of(analysis.results.name), []).append(analysis)
    return list(groups.items())


def _describe_rows(analysis: FamilyAnalysis, comparison: Comparison) -> list[str]:
    lines = [
        *rows.align(rows.tabulate(comparison, analysis.contests.get(comparison.name, ()))),
        *(f"{name} {caveat}." for name, caveat in comparison.caveats.items()),
        *map(rows.describe_rounds, rows.as_rows(analysis.ratios[comparison.name])),
        *rows.describe_unbroken(comparison),
        *rows.describe_imprecision(analysis, comparison),
        *rows.describe_missing_energy(comparison),
    ]
    failed = distinct_phrases(comparison.cells["reasons"]).split(" | ")
    lines += [reason for reason in failed if reason.startswith(_TOLD_IN_FULL)][:_MOST_LINES]
    lines += rows.describe_doubts(comparison)
    return [comparison.title, *(f"  {line}" for line in lines)]
