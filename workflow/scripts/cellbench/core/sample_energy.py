"""Energy for each sample of the timed window. Windows differ in length, so only this compares."""

from cellbench.core.metrics import Missing, Reading, reading_to_json
from cellbench.core.spec import Json
from cellbench.core.timings import Timings, count_steps

_METRIC = "energy_per_sample"


def with_sample_energy(metrics: dict[str, Json], samples: Timings, batch: int, work: Json) -> Json:
    """The metrics of a cell or of a pair's side. One with no `energy` was not metered."""
    if "energy" not in metrics or _METRIC in metrics:
        return metrics
    energy = metrics["energy"]
    count = _count_samples(samples, batch, work)
    reading: Reading
    if energy["value"] is None:
        reading = Missing(energy["missing"])
    else:
        reading = count if isinstance(count, Missing) else energy["value"] / count
    return {**metrics, _METRIC: reading_to_json(_METRIC, reading)}


def _count_samples(samples: Timings, batch: int, work: Json) -> int | Missing:
    if samples.get("donated_arguments"):
        return Missing("the window also holds the untimed copies of the donated arguments")
    count = 0
    if "sample_count" in samples:
        count = samples["sample_count"]
    elif "wall_seconds" in samples:
        count = count_steps(samples) * batch
    elif "batch_seconds" in samples:
        count = len(samples["batch_seconds"]) * batch
    elif "epoch_seconds" in samples:
        count = len(samples["epoch_seconds"]) * samples["samples_per_epoch"]
    elif "printed" in samples:
        printed = samples["printed"].get("samples", "")
        if not (printed.isascii() and printed.isdigit() and len(printed) < 20):
            return Missing("the driver printed no count of its samples, as samples=N")
        count = int(printed) // batch * batch * work["recipe"]["timed"]  # whole batches only
    return count or Missing("the cell does not show how many samples its window held")
