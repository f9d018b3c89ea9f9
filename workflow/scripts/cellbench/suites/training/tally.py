"""What some steps took in one process. It needs only the standard library."""

from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from cellbench.suite import Json

Sums = TypeVar("Sums", "Use", "Tally")
SAMPLES, BATCHES, STEPS = "samples", "batches", "steps"  # what a rate may count


@dataclass
class Use:
    """Of one loader."""

    facts: Json = field(default_factory=dict)
    batches: int = 0
    samples: int = 0
    uncounted: int = 0  # batches whose samples are not known
    starts: int = 0
    seconds: float = 0
    start_seconds: float = 0  # of those: an epoch's start, its first batch, and its end


@dataclass
class Tally:
    steps: int = 0
    seconds: float = 0
    wait_seconds: float = 0  # for data, on the training thread
    own_loading_seconds: float = 0  # of the wait, those in which that thread computed
    collective_seconds: float = 0  # for other ranks
    between_seconds: float = 0  # as on validation. They are no part of `seconds`
    uses: dict[str, Use] = field(default_factory=dict)

    def __add__(self, later: "Tally") -> "Tally":
        uses = {key: _sum(self.uses.get(key, Use()), use) for key, use in later.uses.items()}
        return replace(_sum(self, later), uses=self.uses | uses)

    @classmethod
    def from_json(cls, content: Json) -> "Tally":
        return cls(**{**content, "uses": {key: Use(**one) for key, one in content["uses"].items()}})

    @property
    def drawn(self) -> dict[str, Use]:
        """The loaders that gave batches. The first is the one whose samples are counted."""
        own = [(key, use) for key, use in self.uses.items() if use.batches]
        return dict(sorted(own, key=lambda item: item[1].facts["precedence"], reverse=True))

    @property
    def main(self) -> Use | None:
        return next(iter(self.drawn.values()), None)

    def count(self, unit: str) -> float:
        if unit == STEPS:
            return self.steps
        if not (use := self.main):
            return 0
        # Another thread draws ahead of the steps, and not always by as much.
        by_steps = self.steps * max(1, round(use.batches / self.steps))
        batches = by_steps if use.facts["is_threaded"] else use.batches
        return float(batches * (use.samples / use.batches if unit == SAMPLES else 1))


def _sum(first: Sums, later: Sums) -> Sums:
    numbers: dict[str, Any] = {k: v for k, v in vars(later).items() if not isinstance(v, dict)}
    return replace(later, **{key: value + getattr(first, key) for key, value in numbers.items()})
