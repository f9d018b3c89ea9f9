"""Throughput against workers, with a panel for each recipe."""

import math
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from cellbench.report.drawing import STYLE, Plot, Styles, finish, grid, save_figure
from cellbench.report.printable import printable
from cellbench.suites.augment.report.workers import WorkerAdvice

_MOST_PANELS = 12
_COLUMNS = 3
_TITLE = "Throughput against workers"


def draw_workers(advice: list[WorkerAdvice], styles: Styles, folder: Path) -> Plot:
    panels: dict[str, list[WorkerAdvice]] = {}
    for one in advice:
        panels.setdefault(f"{one.family} {one.recipe}, batch {one.batch}", []).append(one)
    shown = list(panels)[:_MOST_PANELS]
    columns = min(len(shown), _COLUMNS)
    rows = math.ceil(len(shown) / columns)
    with matplotlib.rc_context(STYLE):
        figure = Figure((9, 1.2 + 2.6 * rows), layout="constrained")
        for at, title in enumerate(shown, 1):
            axes = figure.add_subplot(rows, columns, at)
            for one in panels[title]:
                colour, marker = styles[one.implementation]
                face = "white" if one.is_diagnostic else colour
                points = zip(*one.throughputs.items(), strict=True)
                axes.plot(*points, color=colour, marker=marker, markerfacecolor=face)
            if rate := panels[title][0].model_rate:
                axes.axhline(rate, color="black", linestyle="--", linewidth=0.8)
            axes.set_xticks(sorted({count for one in panels[title] for count in one.throughputs}))
            axes.set_title(printable(title), size=9)
            axes.set(xlabel="workers", ylabel="samples/s", ylim=(0, None))
            grid(axes)
        key = "Median over seeds; hollow if diagnostic."
        key += " Dashed: model_rate." if any(one.model_rate for one in advice) else ""
        key += f" The first {len(shown)} of {len(panels)}." if len(panels) > len(shown) else ""
        names = sorted({one.implementation for title in shown for one in panels[title]})
        finish(figure, f"{_TITLE}\n{key}", names, styles)
        return Plot(_TITLE, save_figure(figure, folder / "workers"))
