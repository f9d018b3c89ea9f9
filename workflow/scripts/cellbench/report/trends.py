"""A plot for each benchmark of a history, and its shifts in words."""

import itertools
import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cellbench.analysis.history import Trend
from cellbench.analysis.judge import direction
from cellbench.core.metrics import METRICS, describe_change, fitting_unit
from cellbench.report.drawing import GRID_COLOUR, STYLE, Plot, render, save_figure
from cellbench.report.printable import printable

_MOST_LABELS = 20
_SHADES = ("#1c2430", "#9aa3b0", "#5d6673")  # colours stand for implementations
_KEY = (
    "Dot: median of a run's seeds, with their range; hollow if diagnostic.\n"
    "Triangle: the subject changed. Red line: the level shifted. A shade is one work and hardware."
)


def describe_shifts(trends: list[Trend]) -> list[str]:
    lines = []
    for trend in trends:
        levels = trend.levels()
        for (*_, before), (start, end, after) in itertools.pairwise(levels):
            run, ratio = trend.runs.iloc[start], after / before
            known = METRICS.get(trend.metric)  # a newer release may have added to the history
            remarks = [direction(ratio, known.more_is_better) if known else "an unknown metric"]
            remarks += ["the subject changed there"] if run["has_new_subject"] else []
            remarks += ["diagnostic"] if trend.runs["is_diagnostic"].iloc[:end].any() else []
            lines.append(
                f"{trend.benchmark} {trend.metric}: {ratio - 1:+.1%} at {run['label']}, "
                f"{describe_change(before, after, trend.unit)} ({', '.join(remarks)})"
            )
    return list(map(printable, lines))


def write_trend_plots(trends: list[Trend], folder: Path) -> int:
    benchmarks = _panels(trends)
    with matplotlib.rc_context(STYLE):
        for benchmark, panels in benchmarks.items():
            # A history may come from anywhere, so a name in it never leads out of the folder.
            stem = folder / (printable(benchmark).replace("/", "__").lstrip(".") or "_")
            save_figure(_draw_benchmark(benchmark, panels), stem)
    return len(benchmarks)


def draw_trends(trends: list[Trend], most: int) -> list[Plot]:
    """Those with a shift come first."""
    benchmarks, shifted = _panels(trends), {trend.benchmark for trend in trends if trend.shifts}
    with matplotlib.rc_context(STYLE):
        return [
            Plot(name, render(_draw_benchmark(name, benchmarks[name]), "svg"))
            for name in sorted(benchmarks, key=lambda name: name not in shifted)[:most]
        ]


def _panels(trends: list[Trend]) -> dict[str, list[list[Trend]]]:
    """For each benchmark, the series of each metric."""
    found: dict[str, dict[str, list[Trend]]] = {}
    for trend in trends:
        if trend.shifts or (trend.metric in METRICS and METRICS[trend.metric].is_plotted):
            found.setdefault(trend.benchmark, {}).setdefault(trend.metric, []).append(trend)
    return {benchmark: list(metrics.values()) for benchmark, metrics in found.items()}


def _draw_benchmark(benchmark: str, panels: list[list[Trend]]) -> Figure:
    figure = Figure(figsize=(8.5, 1.8 + 1.9 * len(panels)), layout="constrained")
    column = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    for axes, trends in zip(column, panels, strict=True):
        _draw(axes, trends)
    labels: dict[Any, str] = {
        run: printable(label[:16])
        for trends in panels
        for one in trends
        for run, label in one.runs["label"].items()
    }
    shown = sorted(labels)[:: math.ceil(len(labels) / _MOST_LABELS)]
    axes.set_xticks(shown, [labels[run] for run in shown], rotation=45, ha="right")
    axes.set_xlabel(_KEY)
    figure.suptitle(printable(benchmark), x=0.01, ha="left")
    return figure


def _draw(axes: Axes, trends: list[Trend]) -> None:
    unit, size = fitting_unit((one.runs["value"].median() for one in trends), trends[0].unit)
    for index, trend in enumerate(trends):
        runs, colour = trend.runs, _SHADES[index % len(_SHADES)]
        fills = ["white" if is_diagnostic else colour for is_diagnostic in runs["is_diagnostic"]]
        axes.vlines(runs.index, runs["low"] / size, runs["high"] / size, colour, linewidth=0.7)
        axes.scatter(runs.index, runs["value"] / size, 14, fills, edgecolors=colour, zorder=3)
        for start, end, level in trend.levels():
            label = "" if start else printable(trend.machine)
            axes.hlines(
                level / size, runs.index[start], runs.index[end - 1], colour, lw=1, label=label
            )
        for start in trend.shifts:
            axes.axvline(runs.index[start] - 0.5, color="#b3261e", linewidth=1)
        changed = runs.index[runs["has_new_subject"]]
        axes.scatter(
            changed,
            [0.03] * len(changed),
            16,
            "#5d6673",
            marker="^",
            transform=axes.get_xaxis_transform(),
        )
    unit = "candidate ÷ baseline" if unit == "ratio" else unit
    axes.set_ylabel(f"{printable(trends[0].metric)}\n{printable(unit)}")
    axes.margins(y=0.15)
    axes.legend(
        fontsize=7,
        frameon=False,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncols=2,
        borderaxespad=0,
    )
    axes.grid(axis="y", color=GRID_COLOUR, linewidth=0.6)
    axes.spines[["top", "right"]].set_visible(False)
