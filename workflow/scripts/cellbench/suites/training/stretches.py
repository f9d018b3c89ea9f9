"""Steps that every rank took together, and rounds of them. It needs only the standard library."""

import statistics
from dataclasses import dataclass, field

from cellbench.suites.training.tally import BATCHES, SAMPLES, STEPS, Tally, Use


@dataclass
class Stretch:
    tallies: list[Tally] = field(default_factory=list)  # by rank
    wall_seconds: float = 0  # as the launcher saw it
    cpu_seconds: float = 0

    def __add__(self, later: "Stretch") -> "Stretch":
        earlier = self.tallies or [Tally()] * len(later.tallies)
        return Stretch(
            [first + second for first, second in zip(earlier, later.tallies, strict=True)],
            self.wall_seconds + later.wall_seconds,
            self.cpu_seconds + later.cpu_seconds,
        )

    @property
    def lead(self) -> Tally:
        """One rank may load for all."""
        return next((one for one in self.tallies if one.main), self.tallies[0])

    @property
    def main(self) -> Use | None:
        return self.lead.main

    @property
    def steps(self) -> int:
        return self.tallies[0].steps

    @property
    def between_seconds(self) -> float:
        return max(one.between_seconds for one in self.tallies)

    @property
    def seconds(self) -> float:
        """One rank may validate while the others wait for it."""
        return max(one.seconds + one.between_seconds for one in self.tallies) - self.between_seconds

    @property
    def wait_seconds(self) -> float:
        return max(one.wait_seconds for one in self.tallies)

    @property
    def busy_cores(self) -> float:
        return max(0, self.cpu_seconds) / self.wall_seconds

    @property
    def unit(self) -> str:
        uses = [one.main for one in self.tallies if one.main]
        return STEPS if not uses else BATCHES if any(use.uncounted for use in uses) else SAMPLES

    def count(self, unit: str) -> float:
        return self.steps if unit == STEPS else sum(one.count(unit) for one in self.tallies)

    def late_seconds(self) -> list[float]:
        """By how much each rank's own work outlasts that of the usual other."""
        own = [one.seconds - one.collective_seconds for one in self.tallies]
        return [
            one - statistics.median(own[:at] + own[at + 1 :] or own) for at, one in enumerate(own)
        ]


@dataclass
class Round:
    real: Stretch
    replay: Stretch | None  # on batches that were loaded while the clock stood still

    @property
    def replay_seconds(self) -> float:
        """An epoch's first batch cannot be loaded ahead."""
        assert self.replay
        return self.replay.seconds - self.replay.wait_seconds
