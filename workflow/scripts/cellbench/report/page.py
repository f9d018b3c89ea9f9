"""report.html: one file, with nothing to fetch."""

import base64
import math
from pathlib import Path

import jinja2

from cellbench import __version__
from cellbench.analysis.checklist import Scope, checklist, model_scopes
from cellbench.analysis.ranking import rank
from cellbench.analysis.study import Study
from cellbench.analysis.workers import advise_workers
from cellbench.core.atomic import replace_file
from cellbench.core.metrics import describe_figure
from cellbench.core.spec import Json
from cellbench.report import account, rows, text
from cellbench.report.plots import assign_styles, write_plots
from cellbench.report.study_plots import write_study_plots
from cellbench.report.study_tables import remarks, tabulate_study


def write_report(studies: list[Study], root: Path) -> Path:
    styles = assign_styles(name for study in studies for name in _plotted_names(study))
    study_plots = {
        study.results.name: write_study_plots(
            study.model_studies, styles, root / study.results.name / "plots"
        )
        for study in studies
    }
    plots = {
        study.results.name: write_plots(
            study.comparisons, styles, root / study.results.name / "plots"
        )
        for study in studies
    }
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        base64=lambda content: base64.b64encode(content).decode(),
        figure=describe_figure,
        ratio=_ratio,
        split_phrases=lambda phrases: phrases.split(" | "),
        rows=rows.as_rows,
    )
    models = model_scopes(Scope(study.results, study.results.records) for study in studies)
    page = environment.get_template("report.html").render(
        advice=advise_workers([one for study in studies for one in study.comparisons]),
        studies=studies,
        plots=plots,
        study_plots=study_plots,
        tabulate_study=tabulate_study,
        remarks=remarks,
        styles=styles,
        rank=rank,
        text=text,
        account=account,
        describe_missing_energy=rows.describe_missing_energy,
        tabulate=rows.tabulate,
        describe_ratio=rows.describe_ratio,
        describe_capacity=rows.describe_capacity,
        checklist=checklist(models) if models else [],
        version=__version__,
    )
    replace_file(root / "report.html", page.encode(errors="backslashreplace"))
    return root / "report.html"


def _plotted_names(study: Study) -> list[str]:
    studied = (name for one in study.model_studies for name in one.table["implementation"])
    return [*study.summary["implementation_label"], *studied]


def _ratio(row: Json, prefix: str = "") -> str:
    ratio, low, high = (row[prefix + name] for name in ("ratio", "low", "high"))
    if math.isnan(ratio):
        return "none"
    interval = "no interval" if math.isnan(low) else f"{low:.2f}–{high:.2f}"
    return f"{ratio:.2f}× ({interval})"
