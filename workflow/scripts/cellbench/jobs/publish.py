"""The compare and plot jobs. They read the results folder and nothing else."""

from cellbench.analysis.study import study_folder
from cellbench.core.mirror import pull, push
from cellbench.core.store import Store
from cellbench.report.tables import write_tables
from cellbench.report.text import describe_studies


def publish(
    store: Store,
    model_rates: dict[str, float],
    *,
    tables: bool,
    page: bool,
    tells_pairs: bool = True,
) -> None:
    pull(store)
    studies = study_folder(store, model_rates)
    if tables:
        for study in studies:
            write_tables(study, store.root / study.results.name)
    if page:
        from cellbench.report.page import write_report  # matplotlib takes a second to import

        report = write_report(studies, store.root)
        print("", describe_studies(studies, with_pairs=tells_pairs), f"Report: {report}", sep="\n")
        push(store)
