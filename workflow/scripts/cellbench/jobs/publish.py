"""The compare and plot jobs. They read the results folder, and a history if one is named."""

from pathlib import Path
from typing import TYPE_CHECKING

from cellbench.analysis.study import study_folder
from cellbench.core.mirror import pull, push
from cellbench.core.store import Store
from cellbench.report.tables import write_tables
from cellbench.report.text import describe_studies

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
    studies = study_folder(store, model_rates)
    if tables:
        for study in studies:
            write_tables(study, store.root / study.results.name)
    if not page:
        return
    # Late: matplotlib takes a second to import.
    from cellbench.report.page import styles_of, write_report

    if paper:
        from cellbench.report.paper import choose_rows, write_paper

        chosen = choose_rows(studies, paper)
    report = write_report(studies, store, history)
    print("", describe_studies(studies, with_pairs=tells_pairs), f"Report: {report}", sep="\n")
    if paper:
        write_paper(chosen, styles_of(studies), store.root / "paper")
        print(f"For a paper: {store.root / 'paper'}" if chosen else "No timed row for a paper.")
    push(store)
