"""What a pair cell's own record shows: how much it saw, and faults of the first release."""

from cellbench.core.cell import SIDES
from cellbench.core.newness import is_compared, lacking_package
from cellbench.core.record import Record

_USUAL_STEPS = 20


def calls_in_a_row(record: Record) -> int | None:
    """The timed steps of the side that took fewer. None where steps are not counted."""
    samples = [side["samples"] for side in record.sides.values()]
    if not all("steps_per_sample" in own for own in samples):
        return None
    return int(min(len(own["wall_seconds"]) * own["steps_per_sample"] for own in samples))


def is_new(record: Record) -> bool:
    """Whether the baseline lacks only what the candidate has added."""
    baseline = record.sides["baseline"]
    if "lacks_part_of" in baseline:
        return True
    package = lacking_package(baseline.get("cannot_run", ""))
    return bool(package and is_compared(package, (), *map(record.spec.subject.__getitem__, SIDES)))


def fault_of(record: Record) -> str | None:
    """Why it must be measured again."""
    if not record.sides:
        return None
    if (failure := record.sides["baseline"].get("cannot_run")) and not is_new(record):
        return f"its baseline failed, and was taken to lack the benchmark ({failure})"
    recipe = record.spec.work["recipe"]
    steps = recipe.get("steps") or recipe.get("num_repeats") if isinstance(recipe, dict) else None
    calls = calls_in_a_row(record)
    if steps and calls and steps > max(calls, _USUAL_STEPS):
        return f"it timed {calls:,} steps of the {steps:,} that were asked for"
    return None
