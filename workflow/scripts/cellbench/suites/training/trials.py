"""A trial's settings, its speed, and whether it learns what the script does."""

import math
import statistics
from collections.abc import Iterator, Sequence

from cellbench.suite import Json, Record
from cellbench.suites.training.remedies import REMEDIES
from cellbench.suites.training.rows import settings_in

MOST_LOSS_GAP = 0.02
_FEWEST_LOSSES = 3
_NO_WORKERS = {
    "num_workers": 0,
    "prefetch_factor": 2,
    "pin_memory": False,
    "persistent_workers": False,
}


def reading(record: Record, metric: str) -> float | None:
    value: float | None = record.metrics.get(metric, {}).get("value")
    return value


def median_reading(records: Sequence[Record], metric: str) -> float | None:
    """None unless each has one."""
    known = [value for record in records if (value := reading(record, metric)) is not None]
    return statistics.median(known) if known and len(known) == len(records) else None


def speed(record: Record) -> float:
    """Over whole epochs. A cell of an earlier revision has that beside its steady rate."""
    return reading(record, "epoch_throughput") or reading(record, "throughput") or 0


def can_tune(record: Record) -> bool:
    return bool("settings" in record.provenance["loader"] or record.provenance.get("torch_threads"))


def settings_of(record: Record) -> Json:
    own = settings_in(record.cell.implementation) or record.provenance["loader"].get("settings")
    return own or _NO_WORKERS | {"threads": record.provenance["torch_threads"]}


def remedies_of(record: Record) -> list[str]:
    return [name for name in REMEDIES if name in settings_of(record)]


def reference_of(trial: Record, trials: Sequence[Record]) -> Record | None:
    """The trial with its other settings, and no remedy."""
    wanted = {key: value for key, value in settings_of(trial).items() if key not in REMEDIES}
    return next((one for one in trials if settings_of(one) == wanted), None)


def objection(trial: Record, trials: Sequence[Record]) -> str | None:
    """Why it must not be advised."""
    if failed := [gate["detail"] for gate in trial.gates.values() if not gate["passed"]]:
        return str(failed[0])
    if not (remedies := remedies_of(trial)):
        return None
    named, gaps = " with ".join(remedies), [*loss_gaps(trial, trials)]
    if not gaps or None in gaps:
        return (
            f"the losses of {named} cannot be checked, as two starts do not give the same "
            "first ones. Seed every random generator of the script"
        )
    if (gap := max(one or 0 for one in gaps)) > MOST_LOSS_GAP:
        size = f"by {gap:.1%}" if gap < math.inf else "without bound"
        return f"{named} changes the losses {size}, and the limit is {MOST_LOSS_GAP:.0%}"
    return None


def loss_gaps(trial: Record, trials: Sequence[Record]) -> Iterator[float | None]:
    """Of each trial with its remedies. Other workers draw other batches, so like meets like."""
    for one in trials:
        if remedies_of(one) == remedies_of(trial) and (reference := reference_of(one, trials)):
            yield loss_gap(reference.samples["losses"], one.samples["losses"])


def loss_gap(own: list[float | None], other: list[float | None]) -> float | None:
    """The mean difference over the mean loss. None stands for a loss that is not finite.

    The first is without the remedy, and shows whether the weights and the batch were the same.
    """
    pairs = [
        (first, second) for first, second in zip(own, other, strict=False) if first is not None
    ]
    if len(pairs) < _FEWEST_LOSSES or not math.isclose(pairs[0][0], pairs[0][1] or 0, rel_tol=1e-5):
        return None
    gap = statistics.fmean(math.inf if b is None else abs(a - b) for a, b in pairs[1:])
    size = statistics.fmean(abs(a) for a, _ in pairs[1:])
    return gap / size if size else math.inf if gap else 0
