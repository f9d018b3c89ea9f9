"""Plots of a comparison, as SVG and PNG."""

import io
import itertools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cellbench.analysis.comparison import Comparison
from cellbench.core.atomic import replace_file
from cellbench.core.metrics import METRICS, describe_figure

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a darker yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C7A00")
_MARKERS = ("o", "s", "D", "^", "v", "P", "X")
_PLOTTED = {
    "throughput": "Throughput",
    "wall_time": "Wall time of a step",
    "gpu_device_time": "GPU time of a step",
    "compile_time": "Compile time",
    "peak_host_memory": "Peak host memory",
    "peak_gpu_memory": "Peak GPU memory",
    "energy": "Energy in the timed window",
}
_MARK_SIGNS = {"same": "", "similar": "≈", "not assessed": "?", "different": "≠"}
_KEY = "Marker: median; hollow if diagnostic. Ticks: seeds. No marker: no reading."
_MOST_LABELLED_ROWS = 40
STYLE = {"text.parse_math": False, "svg.hashsalt": "cellbench", "font.size": 9}

Styles = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


def assign_styles(implementations: Iterable[str]) -> Styles:
    """One colour and marker for each implementation, for all plots of a report."""
    looks = zip(itertools.cycle(COLOURS), itertools.cycle(_MARKERS))
    return dict(zip(sorted(set(implementations)), looks, strict=False))


def write_plots(
    comparisons: list[Comparison], styles: Styles, folder: Path
) -> dict[str, list[Plot]]:
    """The plots of each comparison, by its name."""
    # An earlier plot may show cells that have since been retired.
    for metric, part, suffix in itertools.product(_PLOTTED, ("batch", "all"), ("svg", "png")):
        for earlier in folder.glob(f"{metric}_{part}*.{suffix}"):
            earlier.unlink(missing_ok=True)
    return {
        comparison.name: [
            _write_plot(comparison, metric, styles, folder)
            for metric in _PLOTTED
            if comparison.summary[f"{metric}_median"].notna().any()
        ]
        for comparison in comparisons
    }


def save_figure(figure: Figure, stem: Path) -> bytes:
    """As PNG and as SVG, which it returns."""
    for suffix in ("png", "svg"):
        figure.savefig(content := io.BytesIO(), format=suffix, dpi=120, metadata={"Date": None})
        replace_file(Path(f"{stem}.{suffix}"), content.getvalue())
    return content.getvalue()


def _write_plot(comparison: Comparison, metric: str, styles: Styles, folder: Path) -> Plot:
    draw = _draw_curves if comparison.summary["batch"].nunique() > 1 else _draw
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = draw(comparison, metric, styles)
        return Plot(_PLOTTED[metric], save_figure(figure, folder / f"{metric}_{comparison.name}"))


def _draw(comparison: Comparison, metric: str, styles: Styles) -> Figure:
    summary = comparison.summary.dropna(subset=f"{metric}_median")
    recipes = {name: at for at, name in enumerate(dict.fromkeys(summary["recipe_label"]))}
    names = list(dict.fromkeys(summary["implementation_label"]))
    is_labelled = len(recipes) * len(names) <= _MOST_LABELLED_ROWS
    row_inches = 0.12 + 0.17 * len(names) if is_labelled else 0.1 + 0.045 * len(names)
    figure = Figure(figsize=(8.5, 2.1 + row_inches * len(recipes)), layout="constrained")
    axes = figure.subplots()
    has_marks = "same_work" in comparison.records[0].gates
    for index, name in enumerate(names):
        colour, marker = styles[name]
        offset = 0.8 * ((index + 0.5) / len(names) - 0.5)
        rows = summary[summary["implementation_label"] == name]
        cells = comparison.cells[comparison.cells["implementation_label"] == name]
        heights = rows["recipe_label"].map(recipes) + offset
        seed_heights = cells["recipe_label"].map(recipes) + offset
        axes.hlines(heights, rows[f"{metric}_min"], rows[f"{metric}_max"], colour, linewidth=0.8)
        axes.scatter(cells[metric], seed_heights, s=22, c=colour, marker="|", linewidths=0.8)
        fills = [colour if status == "valid" else "white" for status in rows["status"]]
        medians = rows[f"{metric}_median"]
        axes.scatter(medians, heights, s=26, c=fills, edgecolors=colour, marker=marker, zorder=3)
        points = zip(rows[f"{metric}_max"], heights, strict=True)
        for median, mark, point in zip(medians, rows["same_work"], points, strict=True):
            sign = _MARK_SIGNS[mark] if has_marks else ""
            if label := f"{f'{describe_figure(median)} ' if is_labelled else ''}{sign}":
                axes.annotate(
                    label, point, (5, -3), textcoords="offset points", size=8, color=colour
                )
    frame(axes, list(recipes), summary[f"{metric}_min"].min(), summary[f"{metric}_max"].max())
    signs = "\nWork is the same, except: ≈ similar, ? not assessed, ≠ different."
    axes.set_xlabel(f"{_axis_label(metric)}\n{_KEY}{signs if has_marks else ''}")
    batch = f", batch {summary['batch'].iloc[0]}" if summary["batch"].iloc[0] > 1 else ""
    title = _PLOTTED[metric] + ("" if comparison.name.startswith("batch") else batch)
    return finish(figure, f"{title}\n{comparison.title}", names, styles)


def _draw_curves(comparison: Comparison, metric: str, styles: Styles) -> Figure:
    """The metric against the batch size, in a panel for each recipe."""
    summary = comparison.summary.dropna(subset=f"{metric}_median").sort_values(
        "batch", kind="stable"
    )
    recipes = list(dict.fromkeys(summary["recipe_label"]))
    columns = min(len(recipes), 3)
    lines = math.ceil(len(recipes) / columns)
    figure = Figure(figsize=(8.5, 1.4 + 2.5 * lines), layout="constrained")
    for at, recipe in enumerate(recipes, 1):
        axes = figure.add_subplot(lines, columns, at, xscale="log", title=recipe)
        cells = comparison.cells[comparison.cells["recipe_label"] == recipe]
        for name, rows in summary[summary["recipe_label"] == recipe].groupby(
            "implementation_label"
        ):
            colour, marker = styles[str(name)]
            own, points = (
                cells[cells["implementation_label"] == name],
                (rows["batch"], rows[f"{metric}_median"]),
            )
            fills = [colour if status == "valid" else "white" for status in rows["status"]]
            axes.plot(*points, color=colour, linewidth=1)
            axes.scatter(own["batch"], own[metric], s=40, c=colour, marker="_", linewidths=0.8)
            axes.scatter(*points, s=26, c=fills, edgecolors=colour, marker=marker, zorder=3)
        batches = sorted(set(cells["batch"]))
        axes.set_xticks(batches, map(str, batches), rotation=45 * (len(batches) > 5))
        axes.minorticks_off()
        axes.set_ylim(0, cells[metric].max() * 1.08)
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
        axes.grid(color="#d9dce1", linewidth=0.6)
        axes.spines[["top", "right"]].set_visible(False)
        axes.set_xlabel("batch")
    figure.supylabel(_axis_label(metric), size=9)
    title = f"{_PLOTTED[metric]} by batch size. {_KEY}\n{comparison.title}"
    return finish(figure, title, list(dict.fromkeys(summary["implementation_label"])), styles)


def _axis_label(metric: str) -> str:
    return (
        f"{METRICS[metric].unit} ({'more' if METRICS[metric].more_is_better else 'less'} is better)"
    )


def finish(figure: Figure, title: str, names: list[str], styles: Styles) -> Figure:
    figure.suptitle(title, x=0.01, ha="left", size=9, wrap=True)
    keys = [Line2D([], [], color=styles[n][0], marker=styles[n][1], ls="", label=n) for n in names]
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False, columnspacing=1)
    return figure


def frame(axes: Axes, recipes: list[str], lowest: float, highest: float) -> None:
    axes.set_yticks(range(len(recipes)), recipes)
    axes.set_ylim(len(recipes) - 0.5, -0.5)
    for row in range(0, len(recipes), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", zorder=0)
    if 0 < lowest < highest / 20:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xlim(0, highest * 1.12)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))
    axes.grid(axis="x", color="#d9dce1", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
