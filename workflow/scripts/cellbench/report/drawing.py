"""What all plots share: colours, the frame, and the files that they become."""

import io
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from cellbench.core.spec import Json
from cellbench.report.cell_index import link_to_cells
from cellbench.report.printable import printable
from cellbench.storage.atomic import replace_file

# Okabe and Ito's colours, which colour-blind readers can tell apart, with a darker yellow.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#8C7A00")
_MARKERS = ("o", "s", "D", "^", "v", "P", "X")
GRID_COLOUR = "#d9dce1"
_FOLLOW_THE_PAGE = {
    **dict.fromkeys(("#000000", "#1c2430"), "ink"),
    **{"#ffffff": "paper", "#f3f4f6": "card", GRID_COLOUR: "rule", "#5d6673": "quiet"},
}
_PAINT = re.compile(r"(?:(?<=fill: )|(?<=stroke: ))#[0-9a-f]{6}")
STYLE: Any = {
    "text.parse_math": False,
    "svg.hashsalt": "cellbench",
    "svg.fonttype": "none",  # text can be searched, and loads faster than its outlines
    "path.simplify": False,  # it would drop short lines
    "font.size": 9,
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
}
_LEGEND_LETTERS = 90  # that fit across a figure
_SCREEN_INCHES = 10
REPORT_FROM_PLOTS = "../../report.html"
# With no date, the same cells give the same bytes.
_METADATA: dict[str, Any] = {
    "png": {},
    "svg": dict.fromkeys(("Date", "Creator", "Format", "Type")),
    "pdf": {"CreationDate": None},
}

Styles = dict[str, tuple[str, str]]


@dataclass(frozen=True)
class Plot:
    title: str
    svg: bytes

    @property
    def aspect_ratio(self) -> float:
        size = re.search(rb'viewBox="0 0 (\S+) (\S+)"', self.svg)
        assert size
        return float(size[1]) / float(size[2])

    @property
    def inline(self) -> str:
        """As an element of the page. matplotlib has escaped all its text."""
        text = self.svg.decode()
        text = text[text.index("<svg") :].replace(f'href="{REPORT_FROM_PLOTS}', 'href="')
        return _PAINT.sub(lambda found: on_page(found[0]), text)


def on_page(colour: str) -> str:
    """One that follows the reader's dark mode, where it must."""
    return f"var(--{name})" if (name := _FOLLOW_THE_PAGE.get(colour.lower())) else colour


def assign_styles(implementations: Iterable[str]) -> Styles:
    """One colour and marker for each implementation, for all plots of a report."""
    looks = zip(itertools.cycle(COLOURS), itertools.cycle(_MARKERS))
    return dict(zip(sorted(set(implementations)), looks, strict=False))


def render(figure: Figure, kind: str) -> bytes:
    figure.savefig(content := io.BytesIO(), format=kind, dpi=120, metadata=_METADATA[kind])
    figure.set_layout_engine("none")  # laying it out is half the work, and is done now
    return content.getvalue()


def save_figure(figure: Figure, stem: Path) -> bytes:
    """As PNG and as SVG, which it returns."""
    replace_file(Path(f"{stem}.png"), render(figure, "png"))
    replace_file(Path(f"{stem}.svg"), svg := render(figure, "svg"))
    return svg


def draw_markers(
    axes: Axes, xs: Iterable[float], ys: Iterable[float], rows: list[Json], styles: Styles
) -> None:
    """For rows of the summary that have one implementation. Each links to its cells."""
    colour, marker = styles[rows[0]["implementation_label"]]
    fills = [colour if row["status"] == "valid" else "white" for row in rows]
    links = [REPORT_FROM_PLOTS + link_to_cells(row) for row in rows]
    axes.scatter(
        [*xs], [*ys], s=26, c=fills, edgecolors=colour, marker=marker, zorder=3, urls=links
    )


def finish(figure: Figure, title: str, names: list[str], styles: Styles) -> Figure:
    figure.suptitle(
        "\n".join(map(printable, title.split("\n"))), x=0.01, ha="left", size=9, wrap=True
    )
    keys = [Line2D([], [], color=styles[n][0], marker=styles[n][1], ls="", label=n) for n in names]
    columns = min(4, max(1, _LEGEND_LETTERS // max(map(len, names), default=1)))
    layout: Any = {"handles": keys, "ncols": columns, "frameon": False, "columnspacing": 1}
    figure.legend(loc="outside lower center", **layout)
    if (
        figure.get_figheight() > _SCREEN_INCHES and len(figure.axes) == 1
    ):  # its foot is out of sight
        figure.axes[0].tick_params(labeltop=True)
        figure.axes[0].legend(
            loc="lower center", bbox_to_anchor=(0.5, 1), borderaxespad=2, **layout
        )
    return figure


def scale_axis(axes: Axes, name: str, lowest: float, highest: float, headroom: float) -> None:
    """From zero, or logarithmic where the values lie far apart. `name` is x or y."""
    axis = axes.xaxis if name == "x" else axes.yaxis
    if 0 < lowest < highest / 20:
        axes.set(**{f"{name}scale": "log"})
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_minor_formatter(NullFormatter())
    else:
        axes.set(**{f"{name}lim": (0, highest * headroom)})
    axis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def frame(axes: Axes, recipes: list[str], lowest: float, highest: float) -> None:
    axes.set_yticks(range(len(recipes)), map(printable, recipes))
    axes.set_ylim(len(recipes) - 0.5, -0.5)
    for row in range(0, len(recipes), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f4f6", zorder=0)
    scale_axis(axes, "x", lowest, highest, headroom=1.12)
    axes.grid(axis="x", color=GRID_COLOUR, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def grid(axes: Axes) -> None:
    axes.grid(color=GRID_COLOUR, linewidth=0.6)
    axes.set_axisbelow(True)
    axes.spines[["top", "right"]].set_visible(False)
