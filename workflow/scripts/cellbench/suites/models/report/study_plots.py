"""The plot of a startup, deployment or quality study."""

import itertools
from collections.abc import Callable
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from cellbench.core.metrics import describe_figure
from cellbench.report.drawing import STYLE, Plot, Styles, finish, frame, save_figure
from cellbench.suites.models.report.studies import ModelStudy, launches_ms, scores
from cellbench.suites.models.report.study_tables import describe_score
from cellbench.suites.models.studies.names import STUDIES

_PARTS_SHOWN = 4


def write_study_plots(studies: list[ModelStudy], styles: Styles, folder: Path) -> dict[str, Plot]:
    for earlier in (file for name in STUDIES for file in folder.glob(f"{name}*.[sp][vn]g")):
        earlier.unlink()
    plots = {}
    with matplotlib.rc_context(STYLE):
        for study in studies:
            figure = _DRAWERS[study.study](study, styles)
            finish(figure, study.title, list(dict.fromkeys(study.table["implementation"])), styles)
            plots[study.name] = Plot(
                f"The {study.study} study", save_figure(figure, folder / study.name)
            )
    return plots


def _figure(rows: int) -> Figure:
    return Figure(figsize=(8.5, 1.6 + 0.25 * rows), layout="constrained")


def _dots(
    axes: Axes, study: ModelStudy, styles: Styles, values: list[list[float]], centre: str
) -> None:
    for at, (name, own) in enumerate(zip(study.table["implementation"], values, strict=True)):
        colour, marker = styles[name]
        middle = study.table[centre][at]
        axes.scatter(own, [at] * len(own), s=60, c=colour, marker="|", linewidths=0.8)
        axes.scatter([middle], [at], s=26, c="white", edgecolors=colour, marker=marker, zorder=3)
        axes.annotate(describe_figure(middle), (max(own), at), (6, -3), textcoords="offset points")


def _startup(study: ModelStudy, styles: Styles) -> Figure:
    figure, times = _figure(len(study.rows)), list(map(launches_ms, study.rows))
    axes = figure.subplots()
    _dots(axes, study, styles, times, "median_ms")
    labels = list(study.table["recipe"] + ", " + study.table["implementation"])
    frame(axes, labels, min(map(min, times)), max(map(max, times)))
    axes.set_xlabel("ms to the first prediction (less is better). Marker: median. Ticks: launches.")
    return figure


def _deployment(study: ModelStudy, styles: Styles) -> Figure:
    bars = []
    for [record, *_] in study.rows:
        name, parts = record.cell.implementation, record.samples["part_bytes"]
        bars.append((f"{name}, {record.cell.recipe}: all", name, sum(parts.values()), 1.0))
        bars += [(part[:40], name, size, 0.4) for part, size in [*parts.items()][:_PARTS_SHOWN]]
    figure = _figure(len(bars))
    axes = figure.subplots()
    for at, (_, name, size_bytes, alpha) in enumerate(bars):
        bar = axes.barh(at, size_bytes / 1e6, 0.7, color=styles[name][0], alpha=alpha)
        axes.bar_label(bar, [describe_figure(size_bytes / 1e6)], padding=3)
    frame(axes, [bar[0] for bar in bars], 0, max(bar[2] for bar in bars) / 1e6)
    axes.set_xlabel("MB (less is better). Pale: the largest parts of the bar above.")
    return figure


def _quality(study: ModelStudy, styles: Styles) -> Figure:
    figure, values = _figure(max(7, len(study.rows))), list(map(scores, study.rows))
    curves, final = figure.subplots(1, 2)
    cases = [f"{row[0].cell.recipe}, batch {row[0].cell.batch}" for row in study.rows]
    lines = dict(zip(dict.fromkeys(cases), itertools.cycle(["-", "--", ":", "-."])))
    for case, records in zip(cases, study.rows, strict=True):
        colour, marker = styles[records[0].cell.implementation]
        for losses in (record.samples["losses"] for record in records):
            epochs = range(1, len(losses) + 1)
            curves.plot(
                epochs, losses, c=colour, ls=lines[case], marker=marker, ms=4, mfc="none", lw=0.7
            )
    names = list(study.table["implementation"])
    if len(lines) > 1:
        curves.legend(
            handles=[Line2D([], [], c="black", ls=ls, label=c) for c, ls in lines.items()]
        )
        names = [f"{name}, {case}" for name, case in zip(names, cases, strict=True)]
    curves.set(xlabel="epoch; a line for each seed", ylabel="training loss")
    curves.xaxis.set_major_locator(MaxNLocator(integer=True))
    curves.spines[["top", "right"]].set_visible(False)
    _dots(final, study, styles, values, "mean")
    trivial = study.table["trivial"][0]
    final.axvline(trivial, color="#5d6673", linestyle="--", linewidth=0.9)
    frame(final, names, 0, 1.05 * max(trivial, *map(max, values)) or 1)
    final.set_xlabel(
        f"{describe_score(study.table['metric'][0])}\nMarker: mean. Ticks: seeds. Dashes: trivial."
    )
    return figure


_DRAWERS: dict[str, Callable[[ModelStudy, Styles], Figure]] = {
    "startup": _startup,
    "deployment": _deployment,
    "quality": _quality,
}
