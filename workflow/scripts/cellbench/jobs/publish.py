"""The compare and plot jobs. They read the results folder, and a history if one is named."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellbench.analysis.family import analyse_folder
from cellbench.core.mirror import pull, push
from cellbench.core.store import Store
from cellbench.report.tables import write_tables
from cellbench.report.text import describe_families

if TYPE_CHECKING:  # only replot needs pydantic
    from cellbench.core.paper import PaperSettings


def publish(
    store: Store,
    model_rates: dict[str, float],
    *,
    tables: bool,
    page: bool,
    tells_pairs: bool = True,
    history: Path | None = None,
    paper: "PaperSettings | None" = None,
) -> None:
    pull(store)
    analyses = analyse_folder(store, model_rates)
    if tables:
        for analysis in analyses:
            write_tables(analysis, store.root / analysis.results.name)
    if not page:
        return
    # Late: matplotlib takes a second to import.
    from cellbench.report.page import styles_of, write_report

    if paper:
        from cellbench.report.paper import choose_rows, write_paper

        chosen = choose_rows(analyses, paper)
    report = write_report(analyses, store, history)
    print("", describe_families(analyses, with_pairs=tells_pairs), f"Report: {report}", sep="\n")
    if paper:
        write_paper(chosen, styles_of(analyses), store.root / "paper")
        print(f"For a paper: {store.root / 'paper'}" if chosen else "No timed row for a paper.")
    push(store)
