"""Labels for the points of a plot, placed so that none covers another, a point or a curve."""

from collections.abc import Iterable, Sequence

from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from cellbench.report.printable import printable

Label = tuple[float, float, str]

_MARKER_PIXELS = 9
_NEAR = 5  # points; a label that lies further away gets a line to its marker
_PLACES = [
    (side * across, up)
    for across, up in (
        (5, 0),
        (4, 8),
        (4, -8),
        *((14, s * n) for n in (14, 24, 34) for s in (1, -1)),
    )
    for side in (1, -1)
]


def label_points(panels: Iterable[tuple[Axes, Sequence[Label]]]) -> None:
    """Call it last, as it fixes the layout. With little room, a label crosses a curve.

    With none, it is left out.
    """
    for axes, labels in panels:
        figure = axes.get_figure(root=True)
        assert figure
        figure.draw_without_rendering()
        figure.set_layout_engine("none")
        centres = (axes.transData.transform((x, y)) for x, y, _ in labels)
        taken = [Bbox([centre, centre]).padded(_MARKER_PIXELS / 2) for centre in centres]
        drawn = (line for line in axes.lines if line.get_linestyle() == "-")
        lines = [line.get_transform().transform_path(line.get_path()) for line in drawn]
        for label in labels:
            taken += _place(axes, label, taken, lines) or _place(axes, label, taken, [])


def _place(axes: Axes, label: Label, taken: list[Bbox], lines: list[Path]) -> list[Bbox]:
    x, y, text = label
    for across, up in _PLACES:
        line = {"arrowstyle": "-", "color": "#8a929e", "linewidth": 0.5, "shrinkA": 0}
        note = axes.annotate(
            printable(text),
            (x, y),
            (across, up),
            textcoords="offset points",
            size=7,
            ha="left" if across > 0 else "right",
            va="center",
        )
        box = note.get_window_extent()
        is_crossed = any(one.intersects_bbox(box, filled=False) for one in lines)
        is_inside = axes.bbox.count_contains(box.corners()) == 4
        if is_inside and not is_crossed and not box.count_overlaps(taken):
            if abs(across) > _NEAR:
                axes.annotate("", (x, y), (across, up), textcoords="offset points", arrowprops=line)
            return [box]
        note.remove()
    return []
