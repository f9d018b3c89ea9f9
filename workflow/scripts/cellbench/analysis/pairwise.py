"""Speed ratios of two implementations, over exactly the recipes that both ran."""

import itertools

import numpy as np
import pandas as pd

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.intervals import interval_over_seeds, mean_ratio
from cellbench.core.spec import Json

_FIGURES = ("recipes", "ratio", "low", "high")
COLUMNS = [
    *("family", "batch", "device", "faster", "slower", "status"),
    *_FIGURES,
    *(f"same_{name}" for name in _FIGURES),
    *("recipe_names", "setup"),
]


def pairwise_ratios(comparison: Comparison) -> pd.DataFrame:
    sides = {
        str(name): rows.set_index("recipe")
        for name, rows in comparison.rankable.groupby("implementation", sort=False)
    }
    table = []
    for names in itertools.combinations(sides, 2):
        shared = sides[names[0]].index.intersection(sides[names[1]].index)
        if shared.empty:
            continue
        both = sorted(
            (sides[name].loc[shared] for name in names),
            key=lambda side: -np.log(side["throughput_median"]).sum(),
        )
        is_same = (both[0]["same_work"] == "same") & (both[1]["same_work"] == "same")
        same = _ratio(both[0][is_same], both[1][is_same], comparison.cells)
        is_valid = all((side["status"] == "valid").all() for side in both)
        table.append(
            {
                **both[0].iloc[0][["family", "batch", "device", "setup"]],
                "faster": both[0]["implementation"].iloc[0],
                "slower": both[1]["implementation"].iloc[0],
                "status": "valid" if is_valid else "diagnostic",
                **_ratio(both[0], both[1], comparison.cells),
                **{f"same_{name}": value for name, value in same.items()},
                "recipe_names": " | ".join(shared),
            }
        )
    return pd.DataFrame(table, columns=COLUMNS)


def _ratio(above: pd.DataFrame, below: pd.DataFrame, cells: pd.DataFrame) -> Json:
    """The geometric mean of the recipes' ratios of medians, with a t interval on the log scale.

    The recipes are the sample, so the interval holds both noise and how much the ratio depends on
    the recipe. With one recipe, the seeds are the sample.
    """
    ratio, low, high = mean_ratio(above["throughput_median"] / below["throughput_median"])
    if len(above) == 1:
        low, high = interval_over_seeds(_seed_rates(above, cells), _seed_rates(below, cells))
    return {"recipes": len(above), "ratio": ratio, "low": low, "high": high}


def _seed_rates(row: pd.DataFrame, cells: pd.DataFrame) -> list[float]:
    is_own = cells["implementation_label"] == row["implementation"].iloc[0]
    return list(cells[is_own & (cells["recipe_label"] == row.index[0])]["throughput"])
