"""A plot of two figures against each other, with a line through each implementation's points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

from cellbench.core.spec import Json
from cellbench.report import drawing
from cellbench.report.labels import label_points


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    label: str
    row: Json  # of the summary


def draw_trade_off(
    title: str,
    axis_labels: tuple[str, str],
    points: Sequence[Point],
    limits: Mapping[str, float],
    styles: drawing.Styles,
    stem: Path,
    fronts: Sequence[Sequence[Point]] = (),
) -> drawing.Plot:
    """`limits` are named lines across the x axis. With `fronts`, only their points are joined."""
    names = list(dict.fromkeys(point.row["implementation_label"] for point in points))
    with matplotlib.rc_context(drawing.STYLE):
        figure = Figure(figsize=(8.5, 4.8), layout="constrained")
        axes = figure.subplots()
        for name in names:
            own = [point for point in points if point.row["implementation_label"] == name]
            place = [point.x for point in own], [point.y for point in own]
            axes.plot(*place, color=styles[name][0], linewidth=0.8, ls="" if fronts else "-")
            drawing.draw_markers(axes, *place, [point.row for point in own], styles)
        for front in fronts:
            axes.plot([p.x for p in front], [p.y for p in front], color="#8a929e", linewidth=0.8)
        for words, x in limits.items():
            axes.axvline(x, color="#8a929e", linestyle="--", linewidth=0.8)
            axes.text(
                x, 0.02, f"{words} ", transform=axes.get_xaxis_transform(), ha="right", size=8
            )
        xs, ys = [*(p.x for p in points), *limits.values()], [p.y for p in points]
        drawing.scale_axis(axes, "x", min(xs), max(xs), headroom=1.15)
        drawing.scale_axis(axes, "y", min(ys), max(ys), headroom=1.1)
        axes.set(xlabel=axis_labels[0], ylabel=axis_labels[1])
        drawing.grid(axes)
        drawing.finish(figure, title, names, styles)
        label_points([(axes, [(point.x, point.y, point.label) for point in points])])
        return drawing.Plot(title.partition("\n")[0], drawing.save_figure(figure, stem))
