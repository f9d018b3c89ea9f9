"""Speed ratios of two implementations, over exactly the recipes that both ran."""

import itertools

import pandas as pd

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.intervals import mean_ratio
from cellbench.analysis.places import Rule, ratio_between
from cellbench.core.spec import Json

_FIGURES = ("recipes", "ratio", "low", "high")
COLUMNS = [
    *("family", "batch", "device", "faster", "slower", "status"),
    *_FIGURES,
    *(f"same_{name}" for name in _FIGURES),
    *("recipe_names", "setup"),
]


def pairwise_ratios(comparison: Comparison, rule: Rule) -> pd.DataFrame:
    sides = {
        str(name): rows.set_index("recipe")
        for name, rows in comparison.rankable.groupby("implementation", sort=False)
    }
    table = []
    for names in itertools.combinations(sides, 2):
        shared = sides[names[0]].index.intersection(sides[names[1]].index)
        if shared.empty:
            continue
        both = [sides[name].loc[shared] for name in names]
        if _ratio(both[0], both[1], comparison, rule)["ratio"] < 1:
            both.reverse()
        is_same = (both[0]["same_work"] == "same") & (both[1]["same_work"] == "same")
        same = _ratio(both[0][is_same], both[1][is_same], comparison, rule)
        is_valid = all((side["status"] == "valid").all() for side in both)
        table.append(
            {
                **both[0].iloc[0][["family", "batch", "device", "setup"]],
                "faster": both[0]["implementation"].iloc[0],
                "slower": both[1]["implementation"].iloc[0],
                "status": "valid" if is_valid else "diagnostic",
                **_ratio(both[0], both[1], comparison, rule),
                **{f"same_{name}": value for name, value in same.items()},
                "recipe_names": " | ".join(shared),
            }
        )
    return pd.DataFrame(table, columns=COLUMNS)


def _ratio(above: pd.DataFrame, below: pd.DataFrame, comparison: Comparison, rule: Rule) -> Json:
    """The geometric mean of the recipes' ratios, with a t interval on the log scale.

    The recipes are the sample, so the interval holds both noise and how much the ratio depends on
    the recipe. With one recipe, the seeds are the sample.
    """
    over, under = (
        [
            comparison.speeds[key]
            for key in zip(rows["implementation"], rows.index, rows["batch"], strict=True)
        ]
        for rows in (above, below)
    )
    each = [ratio_between(one, other, rule) for one, other in zip(over, under, strict=True)]
    ratio, low, high = mean_ratio([one.ratio for one in each])
    if len(each) == 1:
        low, high = each[0].low, each[0].high
    return {"recipes": len(each), "ratio": ratio, "low": low, "high": high}
