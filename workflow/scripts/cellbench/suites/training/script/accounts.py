"""From the calls that were seen in a step to what it adds to a tally."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cellbench.suites.training.script.passes import Pass
from cellbench.suites.training.script.sources import Sources
from cellbench.suites.training.tally import Tally, Use

START, FIRST_DRAW, DRAW, END, DROP = "start", "first draw", "draw", "end", "drop"  # of a pass
QUEUE, COLLECTIVE, BACKWARD = "queue", "collective", "backward"


@dataclass
class Call:
    kind: str
    thread: int
    began: float
    ended: float = 0
    own: Pass | None = None
    samples: int | None = None
    computed_seconds: float = 0
    stopwatch: Callable[[], float] | None = None  # of a collective


class Account:
    def __init__(self, sources: Sources, thread: int) -> None:
        self._sources, self._thread = sources, thread
        self._tally = Tally()
        self._stopwatches: list[Callable[[], float]] = []

    def add_step(self, calls: Iterable[Call], began: float, ended: float, step: int) -> None:
        """Training rests from an epoch's end, or another loader's start, until it draws again."""
        tally, resting, rested_seconds = self._tally, None, 0.0
        others_ended = began  # when a loader that does not train was last heard of
        for call in calls:
            source, is_mine = self._sources.of(call.own), call.thread == self._thread
            at = max(call.began, began)
            if call.own and not source:
                resting, others_ended = resting or at, call.ended
                continue
            if resting and (source or call.kind == BACKWARD):
                # A wrapper that looks ahead meets the end before the last batch is trained on.
                rested_seconds += max(0, (at if source else others_ended) - resting)
                resting = None
            if source:
                self._add_use(tally.uses.setdefault(source.key, Use()), call)
                if call.kind in (FIRST_DRAW, DRAW):
                    source.steps_drawn += source.drawn_step != step
                    source.drawn_step, source.is_threaded = step, not is_mine
            if is_mine and not resting:
                if call.stopwatch:
                    self._stopwatches.append(call.stopwatch)
                elif call.kind != BACKWARD:
                    tally.wait_seconds += call.ended - at
                    tally.own_loading_seconds += call.computed_seconds
                resting = call.ended if call.kind == END else None
        rested_seconds += max(0, others_ended - resting) if resting else 0
        tally.steps += 1
        tally.seconds += ended - began - rested_seconds
        tally.between_seconds += rested_seconds

    def close(self, device_seconds: float) -> Tally:
        """Once the device has been waited for, which took that long."""
        self._tally.seconds += device_seconds
        self._tally.collective_seconds = sum(read() for read in self._stopwatches)
        for key, use in self._tally.uses.items():
            use.facts = self._sources.by_key[key].facts
        return self._tally

    @staticmethod
    def _add_use(use: Use, call: Call) -> None:
        use.seconds += call.ended - call.began
        use.start_seconds += (call.ended - call.began) * (call.kind != DRAW)
        use.starts += call.kind == START
        if call.kind in (FIRST_DRAW, DRAW):
            use.batches += 1
            use.samples += call.samples or 0
            use.uncounted += call.samples is None
