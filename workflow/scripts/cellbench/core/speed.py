"""A cell's speed for ranking, and the race within which it may be compared."""

from dataclasses import dataclass, replace

from cellbench.core.record import Record
from cellbench.core.spec import Json

APART: Json = {"method": "apart"}
UNBROKEN = "it was measured apart, in an unbroken window, as"


@dataclass(frozen=True)
class Speed:
    measured: float  # samples/s
    in_its_race: float  # as it would have read beside the first cells of its race
    race: str  # a cell that was measured apart is a race of its own
    of_usual_step: float = 0  # the same as `in_its_race`, but of the median step, if it has steps


def schedule_of(record: Record) -> Json:
    found: Json = record.provenance.get("schedule", APART)  # a pair has none
    return found


def measured_apart(record: Record, why: str) -> Record:
    """With why it could not take turns, if it was meant to."""
    if not why:
        return record
    note = f"{record.cell.implementation}: {UNBROKEN} {why}"
    provenance = record.provenance | {"schedule": {**APART, "why": why}}
    return replace(record, notes=[*record.notes, note], provenance=provenance)


def speed_of(record: Record) -> Speed | None:
    """Its throughput, or that of its median step if its suite gives none."""
    rate, step_ms = (record.metrics.get(n, {}).get("value") for n in ("throughput", "wall_time"))
    usual = 1e3 * record.cell.batch / step_ms if step_ms else 0
    if not (measured := rate or usual):
        return None
    own = schedule_of(record)
    race = own.get("heat") or f"{record.cell.implementation} at {record.provenance['time']}"
    scale = own.get("scale", 1)
    return Speed(measured, measured * scale, race, usual * scale)
