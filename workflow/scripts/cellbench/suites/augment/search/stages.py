"""Chooses a decoder, then a library, then the workers, and confirms the choice on fresh seeds."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from cellbench.core.record import Record
from cellbench.core.speed import speed_of
from cellbench.suites.augment.decoders.table import OWN
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.search.ways import YARDSTICK, Way
from cellbench.suites.augment.shares import FED_SHARE

_CLOSE_TO_BEST = 0.95
_BEATEN_BELOW = 0.85
_MOST_FINALISTS = 3
DECODERS, LIBRARIES_STAGE, WORKERS, FINAL = "decoders", "libraries", "workers", "final"

# Measures some ways together, at the seed with this index. None stands for one that has failed.
Race = Callable[[Sequence[Way], int], list[Record | None]]


@dataclass(frozen=True)
class Space:
    """Only what is installed, and can read the files and do the recipe."""

    libraries: list[str]
    decoders: list[str]
    workers: int  # at first
    worker_counts: list[int]
    has_yardstick: bool
    has_consumer: bool

    @property
    def first_ways(self) -> list[Way]:
        """One library with each decoder. A slow decoder shows best where no model hides it."""
        library = next((name for name in self.libraries if own_decoder(name)), None)
        if not library:
            return [Way(name, OWN, self.workers) for name in self.libraries]
        others = (name for name in self.decoders if name != own_decoder(library))
        return [Way(library, name, self.workers, self.has_consumer) for name in (OWN, *others)]


@dataclass
class Outcome:
    stages: dict[str, list[tuple[str, int]]] = field(
        default_factory=dict
    )  # names and seeds' places
    winner: str = ""


def own_decoder(library: str) -> str:
    """Empty for a library that takes no other."""
    return str(LIBRARIES[library].table("DECODER") or "")


def score(record: Record) -> float:
    """A model's share is read against its own rate, and a loader's rate within its race."""
    if share := record.metrics.get("share_of_step", {}).get("value"):
        return float(share)
    return raced_rate(record)


def raced_rate(record: Record) -> float:
    return speed.in_its_race if (speed := speed_of(record)) else 0


def search(space: Space, race: Race, final_seeds: int) -> Outcome:
    outcome = Outcome()

    def run(stage: str, ways: Sequence[Way], seed: int) -> dict[Way, float]:
        """Those that did the work, the best first."""
        ways = [*dict.fromkeys(ways)]
        outcome.stages.setdefault(stage, []).extend((way.name, seed) for way in ways)
        found = zip(ways, race(ways, seed), strict=True)
        scores = {way: score(one) for way, one in found if one and one.did_its_work}
        return dict(sorted(scores.items(), key=lambda item: -item[1]))

    decoding = run(DECODERS, space.first_ways, 0)
    if not (ranked := run(LIBRARIES_STAGE, _rivals(space, decoding), 1)):
        return outcome
    leader, best = next(iter(ranked.items()))
    close = [way for way in ranked if ranked[way] >= _BEATEN_BELOW * best]
    finalists = [leader] if space.has_consumer else [*ranked][: max(2, len(close))]
    counts = [replace(leader, workers=count) for count in space.worker_counts]
    if space.has_consumer:
        by_workers: dict[Way, float] = {}
        for way in counts:  # one at a time, as each is slow
            by_workers |= run(WORKERS, [way], 1)
            if by_workers.get(way, 0) >= FED_SHARE:
                break
    else:
        by_workers = run(WORKERS, counts, 2) if counts[1:] else {}
    workers = _enough_workers(by_workers or ranked, space.has_consumer)
    finalists = [replace(way, workers=workers) for way in finalists[:_MOST_FINALISTS]]
    yardstick = [Way(YARDSTICK, OWN, workers)] * space.has_yardstick
    finals = [run(FINAL, finalists + yardstick, 3 + at) for at in range(final_seeds)]
    if whole := [way for way in finalists if all(way in seed for seed in finals)]:
        means = {way: statistics.geometric_mean(seed[way] for seed in finals) for way in whole}
        outcome.winner = max(means, key=means.__getitem__).name
    return outcome


def _rivals(space: Space, decoding: dict[Way, float]) -> list[Way]:
    """Each library with the best decoder, and with its own unless that is clearly beaten."""
    scores = {
        own_decoder(way.library) if way.decoder == OWN else way.decoder: value
        for way, value in decoding.items()
        if own_decoder(way.library)
    }
    best, ways = next(iter(scores), ""), []
    for library in space.libraries:
        own = own_decoder(library)
        may_change = own and best in space.decoders and best != own
        ways += [Way(library, best, space.workers)] * bool(may_change)
        if not (may_change and own in scores and scores[own] < _BEATEN_BELOW * scores[best]):
            ways.append(Way(library, OWN, space.workers))
    return ways


def _enough_workers(scores: dict[Way, float], has_consumer: bool) -> int:
    best = max(scores.values())
    enough = min(best, FED_SHARE) if has_consumer else _CLOSE_TO_BEST * best
    return min(way.workers for way, value in scores.items() if value >= enough)
