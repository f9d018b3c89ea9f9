"""Plots of a comparison, as SVG and PNG."""

import io
import itertools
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
from cellbench.core.metrics import METRICS

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a darker yellow.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C7A00")
_MARKERS = ("o", "s", "D", "^", "v", "P", "X")
_PLOTTED = {
    "throughput": "Throughput",
    "peak_host_memory": "Peak host memory",
    "peak_gpu_memory": "Peak GPU memory",
}
_MARK_SIGNS = {"same": "", "similar": "≈", "not assessed": "?", "different": "≠"}
_MOST_LABELLED_ROWS = 40
_STYLE = {"text.parse_math": False, "svg.hashsalt": "cellbench", "font.size": 9}

Styles = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes


def assign_styles(implementations: Iterable[str]) -> Styles:
    """One colour and marker for each implementation, for all plots of a report."""
    looks = zip(itertools.cycle(_COLOURS), itertools.cycle(_MARKERS))
    return dict(zip(sorted(set(implementations)), looks, strict=False))


def write_plots(
    comparisons: list[Comparison], styles: Styles, folder: Path
) -> dict[str, list[Plot]]:
    """The plots of each comparison, by its name."""
    # An earlier plot may show cells that have since been retired.
    for metric, suffix in itertools.product(_PLOTTED, ("svg", "png")):
        for earlier in folder.glob(f"{metric}_batch*.{suffix}"):
            earlier.unlink(missing_ok=True)
    return {
        comparison.name: [
            _write_plot(comparison, metric, styles, folder)
            for metric in _PLOTTED
            if comparison.summary[f"{metric}_median"].notna().any()
        ]
        for comparison in comparisons
    }


def _write_plot(comparison: Comparison, metric: str, styles: Styles, folder: Path) -> Plot:
    files = {"svg": io.BytesIO(), "png": io.BytesIO()}
    with matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        figure = _draw(comparison, metric, styles)
        for suffix, content in files.items():
            figure.savefig(content, format=suffix, dpi=120, metadata={"Date": None})
            replace_file(folder / f"{metric}_{comparison.name}.{suffix}", content.getvalue())
    return Plot(_PLOTTED[metric], files["svg"].getvalue())


def _draw(comparison: Comparison, metric: str, styles: Styles) -> Figure:
    summary = comparison.summary.dropna(subset=f"{metric}_median")
    recipes = {name: at for at, name in enumerate(dict.fromkeys(summary["recipe_label"]))}
    names = list(dict.fromkeys(summary["implementation_label"]))
    is_labelled = len(recipes) * len(names) <= _MOST_LABELLED_ROWS
    row_inches = 0.12 + 0.17 * len(names) if is_labelled else 0.1 + 0.045 * len(names)
    figure = Figure(figsize=(8.5, 2.1 + row_inches * len(recipes)), layout="constrained")
    axes = figure.subplots()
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
            if label := f"{f'{median:,.0f} ' if is_labelled else ''}{_MARK_SIGNS[mark]}":
                axes.annotate(
                    label, point, (5, -3), textcoords="offset points", size=8, color=colour
                )
    _frame(axes, list(recipes), summary[f"{metric}_min"].min(), summary[f"{metric}_max"].max())
    better = "more" if METRICS[metric].more_is_better else "less"
    axes.set_xlabel(
        f"{METRICS[metric].unit} ({better} is better)\n"
        "Marker: median; hollow if diagnostic. Ticks: seeds. No marker: no reading.\n"
        "Work is the same, except: ≈ similar, ? not assessed, ≠ different."
    )
    axes.set_title(f"{_PLOTTED[metric]}\n{comparison.title}", loc="left", size=9, wrap=True)
    keys = [Line2D([], [], color=styles[n][0], marker=styles[n][1], ls="", label=n) for n in names]
    figure.legend(handles=keys, loc="outside lower center", ncols=5, frameon=False, columnspacing=1)
    return figure


def _frame(axes: Axes, recipes: list[str], lowest: float, highest: float) -> None:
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
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,g}"))
    axes.grid(axis="x", color="#d9dce1", linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
