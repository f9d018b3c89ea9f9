"""How each row of one recipe and batch stands to the fastest."""

import math
import statistics
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from cellbench.analysis.intervals import interval_over_seeds, mean_ratio
from cellbench.core.looks import USUAL_TOLERANCE, Standard
from cellbench.core.record import Record
from cellbench.core.speed import Speed, speed_of

Speeds = Mapping[int, Speed]  # of one row, by seed


@dataclass(frozen=True)
class Ratio:
    ratio: float
    low: float  # NaN where there is no interval
    high: float
    seeds: int
    in_races: int = 0  # the seeds in which the two took turns with each other
    tolerance: float = USUAL_TOLERANCE
    is_beaten: bool = False  # so clearly that it takes no interval to tell

    @property
    def standing(self) -> str:
        """Against the leader."""
        if self.low >= 1 - self.tolerance and self.high <= 1 + self.tolerance:
            return "level"
        return "slower" if self.high < 1 or self.is_beaten else "undecided"

    @property
    def is_tied(self) -> bool:
        return not (self.high < 1 or self.low > 1 or self.is_beaten)

    @property
    def inverse(self) -> "Ratio":
        return replace(self, ratio=1 / self.ratio, low=1 / self.high, high=1 / self.low)

    @property
    def width(self) -> float:
        """The share by which the ratio may be off, either way."""
        return max(self.high / self.ratio, self.ratio / self.low) - 1


@dataclass(frozen=True)
class Rule:
    standard: Standard = field(default_factory=Standard)
    has_rounds: bool = True  # whether cells that were measured apart are paired by seed


def speeds_by_seed(records: Iterable[Record]) -> Speeds:
    return {record.cell.seed: speed for record in records if (speed := speed_of(record))}


def ratio_between(above: Speeds, below: Speeds, rule: Rule) -> Ratio:
    both = [(above[seed], below[seed]) for seed in above if seed in below]
    in_races = sum(one.race == other.race for one, other in both)
    if in_races or (both and rule.has_rounds):
        ratios = [
            one.in_its_race / other.in_its_race
            if one.race == other.race
            else one.measured / other.measured
            for one, other in both
        ]
        found = mean_ratio(ratios, rule.standard.error_rate(len(both)))
        return Ratio(*found, len(both), in_races, rule.standard.tolerance)
    over, under = ([one.measured for one in side.values()] for side in (above, below))
    ratio = statistics.median(over) / statistics.median(under)
    seeds = min(len(over), len(under))
    ends = interval_over_seeds(over, under, rule.standard.error_rate(seeds))
    return Ratio(ratio, *ends, seeds, 0, rule.standard.tolerance)


def places(rows: Mapping[str, Speeds], rule: Rule) -> dict[str, Ratio]:
    """The fastest first. Its own ratio is 1 exactly."""
    rows = {name: speeds for name, speeds in rows.items() if speeds}
    if not rows:
        return {}
    fastest = next(iter(rows))
    for name in list(rows)[1:]:
        fastest = name if ratio_between(rows[name], rows[fastest], rule).ratio > 1 else fastest
    others = {n: ratio_between(own, rows[fastest], rule) for n, own in rows.items() if n != fastest}
    in_order = sorted(others.items(), key=lambda item: -item[1].ratio)
    in_order[1:] = [  # the lead over the second always rests on its interval
        (name, replace(ratio, is_beaten=_is_beaten(rows[name], rows[fastest], rule)))
        for name, ratio in in_order[1:]
    ]
    return {fastest: Ratio(1, 1, 1, len(rows[fastest])), **dict(in_order)}


def _is_beaten(own: Speeds, leader: Speeds, rule: Rule) -> bool:
    """In each race of the two. By its usual step too, since one stall can spoil a mean."""
    both = [(own[s], leader[s]) for s in own if s in leader and own[s].race == leader[s].race]
    share = rule.standard.beaten_below
    return bool(both) and all(
        one.in_its_race < share * other.in_its_race
        and one.of_usual_step < share * other.of_usual_step
        for one, other in both
    )


def rates(rows: Mapping[str, Speeds], found: Mapping[str, Ratio]) -> dict[str, float]:
    """Speeds from which the ratios follow: the rows' geometric means, if they share their races."""
    fastest = statistics.geometric_mean(one.measured for one in rows[next(iter(found))].values())
    return {name: fastest * ratio.ratio for name, ratio in found.items()}


def standings(found: Mapping[str, Ratio]) -> dict[str, str]:
    """The leader is the fastest if all others are slower, and else takes the least certain."""
    leader, *others = found
    own = {name: found[name].standing for name in others}
    doubts = (one for one in ("undecided", "level") if one in own.values())
    return {leader: next(doubts, "fastest"), **own}


def is_decided(found: Mapping[str, Ratio], standard: Standard) -> bool:
    if standard.precision:
        return widest(found) <= standard.precision
    return not found or "undecided" not in standings(found).values()


def widest(found: Mapping[str, Ratio]) -> float:
    widths = [ratio.width for ratio in found.values()]
    return math.inf if any(map(math.isnan, widths)) else max(widths, default=0)
