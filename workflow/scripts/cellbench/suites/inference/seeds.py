"""What the seeds of one runtime at one batch size show together: its answers, loss and tail."""

import functools
import math
from dataclasses import dataclass

from cellbench.suite import STEPS_FOR_A_TAIL, Json, Record
from cellbench.suites.inference.agreement import percent
from cellbench.suites.inference.batches import MOST_CALIBRATED
from cellbench.suites.inference.bounds import (
    BEYOND,
    UNDECIDED,
    WITHIN,
    Bounded,
    inputs_needed,
    losses_of,
    tail_of,
)
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.settings import MOST_INPUTS, USUAL_MAX_LOSS

_UNCHECKED: Json = {"passed": None, "detail": "no stored seed has checked its answers"}
_ON_NOISE = "generated inputs cannot tell what that costs; give real ones"
STEPS_FOR = {f"wall_time_p{at}": (at / 100, steps) for at, steps in STEPS_FOR_A_TAIL.items()}


@dataclass(frozen=True)
class Seeds:
    records: list[Record]
    view: dict[str, float]

    @functools.cached_property
    def record(self) -> Record:
        """The one that checked its answers, or the worst of several."""
        checked = (one for one in self.records if "same_output" in one.gates)
        is_right = lambda one: one.gates["same_output"]["passed"] is not False  # noqa: E731
        return min(checked, key=is_right, default=self.records[0])

    @property
    def name(self) -> str:
        return self.record.cell.implementation

    @property
    def batch(self) -> int:
        return self.record.cell.batch

    @property
    def gate(self) -> Json:
        return self.record.gates.get("same_output", _UNCHECKED)

    @property
    def is_right(self) -> bool:
        return self.gate["passed"] is not False

    @property
    def lossy_by(self) -> str:
        """What it does that changes the answers, if anything."""
        return RUNTIMES[self.record.spec.subject["backend"]].lossy_by

    @property
    def may_win(self) -> bool:
        return self.is_right and (not self.lossy_by or self.loss == WITHIN)

    @property
    def loss(self) -> str:
        """Against the limit. Empty if it is not known."""
        if "inputs" not in (counts := self.gate.get("loss", {})):
            return ""
        found = {one.against(self.max_loss) for one in losses_of(counts)}
        return next(standing for standing in (BEYOND, UNDECIDED, WITHIN) if standing in found)

    def describe_loss(self) -> str:
        """A clause that follows `lossy_by`."""
        counts, limit = self.gate.get("loss", {}), percent(self.max_loss)
        if not counts and self.record.spec.work["recipe"].get("has_real_inputs"):
            return "no stored seed has counted its loss"
        if not self.loss:
            return str(counts.get("unknown", _ON_NOISE))
        loss, *gaps = losses_of(counts)
        words = f"it loses {_with_bounds(loss)} of {counts['of']}"
        words += f", from {percent(counts['accuracy'], 3)}," if "accuracy" in counts else ""
        words += "".join(f" and {_with_bounds(gap)} of cosine similarity" for gap in gaps)
        words += f" on {counts['inputs']:,} real inputs"
        if self.loss != UNDECIDED:
            return f"{words}, which is {self.loss} the limit of {limit}"
        words += f", too few to tell whether that is within {limit}"
        if not (needed := inputs_needed(counts, self.max_loss, MOST_INPUTS)):
            more = f"that takes over {MOST_INPUTS:,} inputs"
            return f"{words}; at this rate, {more if loss.value < self.max_loss else 'it is not'}"
        needed += min(needed // 3, MOST_CALIBRATED)
        return f"{words}; at this rate, that takes about {math.ceil(needed / 10) * 10:,} inputs"

    def tail(self, metric: str = "wall_time_p95") -> Bounded:
        """In milliseconds."""
        return self._tails[metric]

    @property
    def fit(self) -> str:
        return self.tail().against(self.view.get("latency_ms") or math.inf)

    @functools.cached_property
    def _tails(self) -> dict[str, Bounded]:
        seeds = [*filter(None, map(_latencies_ms, self.records))]
        return {metric: tail_of(seeds, *needs) for metric, needs in STEPS_FOR.items()}

    @property
    def max_loss(self) -> float:
        return self.view.get("max_loss", USUAL_MAX_LOSS)


def _latencies_ms(record: Record) -> list[float]:
    samples = record.samples
    seconds = samples.get("latency_seconds") or samples.get("wall_seconds", ())  # as stored
    cold = set(samples.get("cold", ()))
    return [1e3 * one for at, one in enumerate(seconds) if at not in cold]


def _with_bounds(loss: Bounded) -> str:
    return f"{percent(loss.value)} ({percent(loss.low)} to {percent(loss.high)})"
