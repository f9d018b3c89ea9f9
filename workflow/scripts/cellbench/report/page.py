"""report.html: one file, with nothing to fetch."""

from pathlib import Path

import jinja2

from cellbench import __version__
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.history import find_trends, read_history
from cellbench.core.errors import BadInput, say
from cellbench.core.metrics import describe_figure, describe_quantity, pooled_metrics
from cellbench.core.spec import Json
from cellbench.report import account, cell_index, heading, rows, verdict
from cellbench.report.answers import Answer, describe_ratio, pair_answers
from cellbench.report.doubts import Doubts
from cellbench.report.drawing import Styles, assign_styles, on_page
from cellbench.report.flame import flame_graphs
from cellbench.report.part import by_suite, report_of
from cellbench.report.plots import write_plots
from cellbench.report.trends import describe_shifts, draw_trends
from cellbench.storage.atomic import replace_file
from cellbench.storage.store import Store
from cellbench.storage.verdict_file import read_verdict

_MOST_TRENDS = 12


def styles_of(analyses: list[FamilyAnalysis]) -> Styles:
    names = (name for one in analyses for name in one.results.cells["implementation_label"])
    return assign_styles(name for name in names if ".." not in name)  # a pair is never drawn


def write_report(analyses: list[FamilyAnalysis], store: Store, history: Path | None) -> Path:
    styles, plots, own_plots = styles_of(analyses), {}, {}
    alone = [one for one in analyses if report_of(one.results.name).is_shown_alone(one)]
    for analysis in alone:
        family = analysis.results.name
        folder = store.root / family / "plots"
        shown = [
            rows.with_rates(one, analysis.contests.get(one.name, ()))
            for one in analysis.comparisons
        ]
        plots[family] = write_plots(shown, styles, folder)
        own_plots[family] = report_of(family).plots(analysis, styles, folder)
    trends = _trends(history) if history else None
    if trends and trends["problem"]:
        say(f"Warning: the report has no trends: {trends['problem']}")
    page = _template().render(
        analyses=analyses,
        check_cells=cell_index.links_to_checks(one.results for one in analyses),
        answers=_answers(analyses, alone),
        doubts=Doubts.of(analyses),
        alone=[analysis.results.name for analysis in alone],
        styles=styles,
        plots=plots,
        own_plots=own_plots,
        suites=by_suite(analyses),
        overview_plots={
            report: report.overview_plots(own, styles, store.root / own[0].results.name / "plots")
            for report, own in by_suite(analyses)
        },
        judged=_judged(store) if store.verdict_path.exists() else None,
        trends=trends,
    )
    replace_file(store.root / "report.html", page.encode(errors="backslashreplace"))
    return store.root / "report.html"


def _answers(
    analyses: list[FamilyAnalysis], alone: list[FamilyAnalysis]
) -> dict[str, list[Answer]]:
    """By the name in the menu."""
    found = {}
    for analysis in analyses:
        name, own = analysis.results.name, pair_answers(analysis.results)
        if any(analysis is one for one in alone):
            own += report_of(name).answers(analysis)
            found[name] = own or [Answer("", _why_no_answer(analysis))]
        elif own:
            found[name] = own
    for report, members in by_suite(analyses):
        found |= report.overview_answers(members)
    return found


def _why_no_answer(analysis: FamilyAnalysis) -> str:
    if fault := next(iter(analysis.results.faults.values()), None):
        return f"It has no answer, as its cells failed: {fault}"
    if analysis.results.records:
        return "It has no row that can be ranked. The tables below say why."
    return "It has no measured cell yet."


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), "/"]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        figure=describe_figure,
        quantity=describe_quantity,
        ratio=rows.describe_interval,
        split_phrases=lambda phrases: phrases.split(" | "),
        on_page=on_page,
        rows=rows.as_rows,
        speed=describe_ratio,
        cells=cell_index.link_to_cells,
    )
    environment.tests["failed_gate"] = lambda reason: " gate failed: " in reason
    environment.globals.update(
        account=account,
        flame_graphs=flame_graphs,
        heading=heading,
        index_cells=cell_index.index_cells,
        pooled_metrics=pooled_metrics,
        report_of=report_of,
        row_tables=rows,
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
    # A bad history must not cost a run its page, or a gate its exit status.
    if not history.exists():
        return {"problem": f"{history} does not exist. Add a run to it with: cellbench history"}
    try:
        found = find_trends(table := read_history(history))
    except (BadInput, OSError) as error:
        return {"problem": str(error)}
    return {
        "problem": "",
        "file": history,
        "runs": table["run"].nunique(),
        "benchmarks": table["benchmark"].nunique(),
        "shifts": describe_shifts(found),
        "plots": draw_trends(found, _MOST_TRENDS),
    }
