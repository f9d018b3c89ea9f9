"""report.html: one file, with nothing to fetch."""

from pathlib import Path

import jinja2

from cellbench import __version__
from cellbench.analysis.checklist import Scope, checklist, model_scopes
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.ranking import rank
from cellbench.analysis.workers import CLOSE_TO_BEST, advise_workers
from cellbench.core.atomic import replace_file
from cellbench.core.errors import BadInput, say
from cellbench.core.metrics import describe_figure
from cellbench.core.spec import Json
from cellbench.core.store import Store
from cellbench.core.verdict import read_verdict
from cellbench.report import account, cell_index, rows, study_tables, text, verdict
from cellbench.report.drawing import Styles, assign_styles
from cellbench.report.plots import write_plots
from cellbench.report.study_plots import write_study_plots

_MOST_TRENDS = 12


def styles_of(analyses: list[FamilyAnalysis]) -> Styles:
    timed = [name for analysis in analyses for name in analysis.summary["implementation_label"]]
    studied = [
        one.table["implementation"] for analysis in analyses for one in analysis.model_studies
    ]
    return assign_styles([*timed, *(name for names in studied for name in names)])


def write_report(analyses: list[FamilyAnalysis], store: Store, history: Path | None) -> Path:
    styles, plots, study_plots = styles_of(analyses), {}, {}
    for analysis in analyses:
        family = analysis.results.name
        plots[family] = write_plots(analysis.comparisons, styles, store.root / family / "plots")
        study_plots[family] = write_study_plots(
            analysis.model_studies, styles, store.root / family / "plots"
        )
    models = model_scopes(
        Scope(analysis.results, analysis.results.records) for analysis in analyses
    )
    trends = _trends(history) if history else None
    if trends and trends["problem"]:
        say(f"Warning: the report has no trends: {trends['problem']}")
    page = _template().render(
        analyses=analyses,
        styles=styles,
        plots=plots,
        study_plots=study_plots,
        advice=advise_workers([one for analysis in analyses for one in analysis.comparisons]),
        checklist=checklist(models) if models else [],
        judged=_judged(store) if store.verdict_path.exists() else None,
        trends=trends,
    )
    replace_file(store.root / "report.html", page.encode(errors="backslashreplace"))
    return store.root / "report.html"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=describe_figure,
        ratio=rows.describe_interval,
        split_phrases=lambda phrases: phrases.split(" | "),
        rows=rows.as_rows,
        cells=cell_index.link_to_cells,
        benchmark_cells=cell_index.link_to_benchmark,
    )
    environment.globals.update(
        account=account,
        close_to_best=CLOSE_TO_BEST,
        index_cells=cell_index.index_cells,
        rank=rank,
        row_tables=rows,
        study_tables=study_tables,
        text=text,
        verdict_text=verdict,
        version=__version__,
    )
    return environment.get_template("report.html")


def _judged(store: Store) -> Json:
    """The stored verdict, which is current only if it judged the folder as it is now."""
    try:
        stored = read_verdict(store.verdict_path)
    except BadInput as error:
        return {"verdict": None, "is_current": False, "problem": str(error)}
    return {
        "verdict": stored,
        "is_current": stored.fingerprint == store.fingerprint(),
        "problem": "",
    }


def _trends(history: Path) -> Json:
    # Late: the change-point library takes a second to load.
    from cellbench.analysis.history import find_trends, read_history
    from cellbench.report.trends import describe_shifts, draw_trends

    # A bad history must not cost a run its page, or a gate its exit status.
    if not history.exists():
        return {"problem": f"{history} does not exist. Add a run to it with: cellbench history"}
    try:
        found = find_trends(table := read_history(history))
    except BadInput as error:
        return {"problem": str(error)}
    return {
        "problem": "",
        "file": history,
        "runs": table["run"].nunique(),
        "benchmarks": table["benchmark"].nunique(),
        "shifts": describe_shifts(found),
        "plots": draw_trends(found, _MOST_TRENDS),
    }
