"""The plot of speed against divergence."""

import itertools
from pathlib import Path

from cellbench.suite import Plot, Point, Styles, draw_trade_off
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.generation.choice import (
    NO_DIVERGENCE,
    GenerationChoice,
    divergence_of,
)

FRONTS_PLOT = "speed_vs_divergence"


def draw_fronts(choices: list[GenerationChoice], styles: Styles, folder: Path) -> list[Plot]:
    """One for each model, with a line for each prompt length and batch size."""
    plots = []
    for model, group in itertools.groupby(choices, lambda choice: choice.order[0]):
        points, fronts = list[Point](), list[list[Point]]()
        for choice in group:
            rows = [row for row in choice.rows if row.is_right]
            for batch in dict.fromkeys(row.batch for row in rows):
                front = choice.front(batch)
                label = f"{choice.order[1]:,} prompt tokens" + f", batch {batch}" * (batch > 1)
                own = (row for row in rows if row.batch == batch)
                points += [_point(row, label * (row is front[-1])) for row in own]
                fronts.append([_point(row, "") for row in front])
        if not points:
            continue
        title = (
            f"{model}: speed against divergence\nA line joins the rows that no other beats on both"
        )
        x_label = f"mean KL divergence, nats (less is better; the least shown is {NO_DIVERGENCE:g})"
        labels, limits = (x_label, "tokens/s (more is better)"), {"limit": choice.rows[0].max_loss}
        limits = {words: x for words, x in limits.items() if x}
        stem = folder / f"{FRONTS_PLOT}_{model}"
        plots.append(draw_trade_off(title, labels, points, limits, styles, stem, fronts))
    return plots


def _point(row: Row, label: str) -> Point:
    return Point(divergence_of(row), row.figure("throughput"), label, row.figures)
