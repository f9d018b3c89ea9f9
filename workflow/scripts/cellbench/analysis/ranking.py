"""Who is fastest on each recipe, and over the recipes that all ran."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import geometric_mean

import pandas as pd

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.places import Ratio, Rule, Speeds, places, rates, standings
from cellbench.core.record import Record

COLUMNS = [
    *("implementation", "recipe", "batch", "ratio", "low", "high", "tied"),
    *("seeds", "seeds_in_turns", "status", "same_work", "family", "device", "setup", "caveat"),
    "standing",
]


@dataclass(frozen=True)
class Contest:
    """The rows of one recipe and batch."""

    recipe: str
    batch: int
    places: dict[str, Ratio]  # to the fastest, which comes first
    rows: pd.DataFrame  # of the summary, by implementation
    speeds: dict[str, Speeds]  # also of the rows that may not win
    rule: Rule

    @property
    def rates(self) -> dict[str, float]:
        return rates(self.speeds, self.places)

    @property
    def is_diagnostic(self) -> bool:
        return bool((self.rows.loc[[*self.places], "status"] == "diagnostic").any())

    def among(self, names: list[str]) -> "Contest":
        return replace(self, places=places({name: self.speeds[name] for name in names}, self.rule))

    @property
    def tied(self) -> list[str]:
        """The fastest, and each that cannot be told from it."""
        return [name for name, ratio in self.places.items() if ratio.is_tied]

    @functools.cached_property
    def standings(self) -> dict[str, str]:
        return standings(self.places)

    @property
    def leaders(self) -> list[str]:
        """The first, and each that is not shown to be slower."""
        return [name for name, standing in self.standings.items() if standing != "slower"]


@dataclass(frozen=True)
class Place:
    implementation: str
    throughput: float  # the geometric mean of the recipes' rates
    ratio: float  # the same of its ratios, to the first place's
    is_diagnostic: bool
    not_same: int  # recipes in which it is not shown to do the same work as the others


def contests(
    comparison: Comparison, rule: Rule, may_win: Callable[[list[Record]], bool] = bool
) -> list[Contest]:
    found = []
    for _, rows in comparison.rankable.groupby(["recipe", "batch"], sort=False):
        recipe, batch = rows["recipe"].iloc[0], int(rows["batch"].iloc[0])
        speeds = {name: comparison.speeds[name, recipe, batch] for name in rows["implementation"]}
        able = (name for name in speeds if may_win(comparison.seeds[name, recipe, batch]))
        if order := places({name: speeds[name] for name in able}, rule):
            found.append(
                Contest(recipe, batch, order, rows.set_index("implementation"), speeds, rule)
            )
    return found


def ranking_table(found: Sequence[Contest], columns: list[str] = COLUMNS) -> pd.DataFrame:
    table = [
        {
            "implementation": name,
            **contest.rows.loc[name].to_dict(),
            **vars(ratio),
            "tied": ratio.is_tied,
            "seeds_in_turns": ratio.in_races,
            "standing": contest.standings[name],
        }
        for contest in found
        for name, ratio in contest.places.items()
    ]
    return pd.DataFrame(table, columns=columns)


def shared_by_all(found: list[Contest]) -> list[Contest]:
    names = {name for contest in found for name in contest.places}
    return [contest for contest in found if len(contest.places) == len(names)]


def overall(shared: list[Contest]) -> list[Place]:
    """The fastest first."""
    names = shared[0].places if shared else ()
    ratios = {name: geometric_mean(one.places[name].ratio for one in shared) for name in names}
    rows = {name: pd.DataFrame([one.rows.loc[name] for one in shared]) for name in names}
    return [
        Place(
            implementation=name,
            throughput=geometric_mean(one.rates[name] for one in shared),
            ratio=ratios[name] / max(ratios.values()),
            is_diagnostic=bool((rows[name]["status"] == "diagnostic").any()),
            not_same=int((rows[name]["same_work"] != "same").sum()),
        )
        for name in sorted(ratios, key=lambda name: -ratios[name])
    ]
