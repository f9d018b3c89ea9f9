"""Tables and page, from one analysis of the results folder, and a history if one is named."""

from pathlib import Path
from typing import cast

from cellbench.analysis.family import FamilyAnalysis, analyse_folder
from cellbench.config.paper import PaperSettings
from cellbench.jobs.step import step
from cellbench.plan.matrix import Matrix
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.short_way import announce_page, is_short_way
from cellbench.report.part import by_suite
from cellbench.report.tables import write_csv, write_tables
from cellbench.report.text import describe_families
from cellbench.storage.lock import machine_lock
from cellbench.storage.mirror import pull, push
from cellbench.storage.store import Store


def compare(run: RunFolder) -> None:
    with step(run, "compare") as (asked, request), machine_lock(exclusive=False):
        analyses = publish_tables(request.matrix.store, request.matrix.views)
        if asked.asks_for("all", "plot"):
            run.save("analyses", analyses)


def plot(run: RunFolder) -> None:
    with step(run, "plot") as (asked, request), machine_lock(exclusive=False):
        analyses = cast(list[FamilyAnalysis], run.take("analyses"))
        shown = to_show(analyses, request.matrix)
        publish_page(shown, request.matrix.store, asked.config.shared.history)


def to_show(analyses: list[FamilyAnalysis], matrix: Matrix) -> list[FamilyAnalysis]:
    """A short command answers one question, whatever else its folder was used for before."""
    asked = {family.name for family in matrix.involved_families}
    return [one for one in analyses if one.results.name in asked or not is_short_way()]


def replot(run: RunFolder) -> None:
    asked = run.read_invocation()
    matrix = Matrix(asked.config, asked.device_kind)
    folder = matrix.store.root / "paper"
    with machine_lock(exclusive=False):
        analyses = publish_tables(matrix.store, matrix.views)
        has_rows = publish_paper(analyses, asked.config.paper, folder)
        publish_page(analyses, matrix.store, asked.config.shared.history)
    print(f"For a paper: {folder}" if has_rows else "No timed row for a paper.")


def publish_paper(analyses: list[FamilyAnalysis], settings: PaperSettings, folder: Path) -> bool:
    # Late: matplotlib takes a second to import.
    from cellbench.report.page import styles_of
    from cellbench.report.paper import choose_rows, write_paper

    chosen = choose_rows(analyses, settings)
    write_paper(chosen, styles_of(analyses), folder)
    return bool(chosen)


def publish_tables(store: Store, views: dict[str, dict[str, float]]) -> list[FamilyAnalysis]:
    pull(store)
    analyses = analyse_folder(store, views)
    for analysis in analyses:
        write_tables(analysis, store.root / analysis.results.name)
    for report, own in by_suite(analyses):
        for name, table in report.overview_tables(own).items():
            write_csv(table, store.root / f"{name}.csv")
    return analyses


def publish_page(
    analyses: list[FamilyAnalysis], store: Store, history: Path | None, *, with_pairs: bool = True
) -> None:
    from cellbench.report.page import write_report

    report = write_report(analyses, store, history)
    print("", describe_families(analyses, with_pairs=with_pairs), sep="\n")
    announce_page(report)
    push(store)
