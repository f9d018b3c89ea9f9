"""Orders implementations by throughput, over exactly the recipes that all of them ran."""

from dataclasses import dataclass
from statistics import geometric_mean

import pandas as pd


@dataclass(frozen=True)
class Place:
    implementation: str
    throughput: float  # the geometric mean of the recipes' medians
    slowest_seeds: float  # the same, of each recipe's slowest seed
    fastest_seeds: float
    is_diagnostic: bool
    not_same: int  # recipes in which it is not shown to do the same work as the others


@dataclass(frozen=True)
class Ranking:
    recipes: list[str]
    places: list[Place]  # fastest first; empty when no recipe is shared

    @property
    def is_close(self) -> bool:
        """Whether the seeds of the first two overlap, so that their order may be noise."""
        return len(self.places) > 1 and self.places[0].slowest_seeds <= self.places[1].fastest_seeds


def rank(summary: pd.DataFrame) -> Ranking:
    counts = summary.groupby("recipe", sort=False).size()
    recipes = list(counts.index[counts == summary["implementation"].nunique()])
    places = [
        Place(
            implementation=str(name),
            throughput=geometric_mean(rows["throughput_median"]),
            slowest_seeds=geometric_mean(rows["throughput_min"]),
            fastest_seeds=geometric_mean(rows["throughput_max"]),
            is_diagnostic=bool((rows["status"] == "diagnostic").any()),
            not_same=int((rows["same_work"] != "same").sum()),
        )
        for name, rows in summary[summary["recipe"].isin(recipes)].groupby("implementation")
    ]
    return Ranking(recipes, sorted(places, key=lambda place: -place.throughput))
