"""The content of a cell's file."""

import statistics
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from typing import cast

from cellbench.core.cell import SIDES, Cell
from cellbench.core.metrics import reading_to_json
from cellbench.core.sample_energy import with_sample_energy
from cellbench.core.spec import Json, Spec, digest
from cellbench.core.timings import Timings

FORMAT = 1
ASIDE_KEY, ASIDE_REASON = "study", "a study: its results are always diagnostic"  # as stored
NOISE_GATES = ("variation", "clocks")  # a row that fails only these still does the right work


@dataclass(frozen=True)
class Record:
    cell: Cell
    spec: Spec
    outcome: str
    reasons: list[str]
    notes: list[str]
    metrics: dict[str, Json]
    samples: Json
    gates: dict[str, Json]
    provenance: Json
    sides: dict[str, Json] = field(default_factory=dict)  # of a pair cell
    # That of the file from which it was read, which lacks what was derived on reading.
    stored_checksum: str = field(default="", compare=False)

    @property
    def status(self) -> str:
        return "diagnostic" if self.reasons else "valid"

    @property
    def timings(self) -> Timings:
        return cast(Timings, self.samples)

    @property
    def ratios(self) -> dict[str, float]:
        return self.timings.get("ratios", {})

    @property
    def did_its_work(self) -> bool:
        """No gate failed, but for those on noise."""
        return not failed_work_gates(self.gates)

    @property
    def is_attempt(self) -> bool:
        """Of a capacity search."""
        return bool(self.provenance.get("is_attempt"))

    @property
    def aside(self) -> str:
        return str(self.provenance.get(ASIDE_KEY, ""))

    @property
    def counts(self) -> str:
        """What its throughput counts."""
        return str(self.provenance.get("counts", "samples"))

    @property
    def caveat(self) -> str:
        """What must be said wherever its speed is. It follows the row's name, as a verb does."""
        return str(self.provenance.get("caveat", ""))

    @property
    def is_row(self) -> bool:
        """Whether it is a plain measurement, which the summary pools."""
        return not (self.is_attempt or self.sides or self.aside)

    def masked(self) -> "Record":
        """Without secrets. Its spec has none, since that was masked before it was compared."""
        from cellbench.core.secrets import masked  # late: a measuring process needs none

        parts = ("reasons", "notes", "metrics", "samples", "gates", "provenance", "sides")
        return replace(self, **{part: masked(getattr(self, part)) for part in parts})

    def to_json(self) -> Json:
        body = {"format": FORMAT, "status": self.status, **asdict(self)}
        del body["stored_checksum"]
        if not self.sides:
            del body["sides"]
        return {**body, "checksum": digest(body)}


def like_the_newest(records: Collection[Record]) -> list[Record]:
    """Those with its spec, which alone may be pooled with it."""
    newest = max(records, key=lambda record: str(record.provenance["time"]), default=None)
    return [record for record in records if newest and record.spec == newest.spec]


def describe_failed_gates(gates: dict[str, Json]) -> list[str]:
    return [
        f"the {name} gate failed: {gate['detail']}"
        for name, gate in gates.items()
        if gate["passed"] is False
    ]


def failed_work_gates(gates: dict[str, Json]) -> list[str]:
    failed = (name for name, gate in gates.items() if gate["passed"] is False)
    return [name for name in failed if not name.endswith(NOISE_GATES)]


def with_derived_metrics(record: Record) -> Record:
    """Adds those that follow from its readings, and that it lacks."""

    def derive(metrics: dict[str, Json], timings: Timings) -> Json:
        return with_sample_energy(metrics, timings, record.cell.batch, record.spec.work)

    if not record.sides:
        return replace(record, metrics=derive(record.metrics, record.timings))
    sides = {
        name: {**side, "metrics": derive(side["metrics"], side["samples"])}
        for name, side in record.sides.items()
    }
    for side in sides.values():
        # Of the mean step, with nothing trimmed: a slow turn may be the subject's own stall.
        if any(seconds := side["samples"].get("wall_seconds", ())):
            rate = reading_to_json("throughput", record.cell.batch / statistics.fmean(seconds))
            side["metrics"] = {**side["metrics"], "throughput": rate}
    ratios = dict(record.ratios)
    for metric in ("energy_per_sample", "throughput"):
        old, new = (sides[name]["metrics"].get(metric, {}).get("value") for name in SIDES)
        ratios |= {metric: new / old} if old and new else {}
    ratios = {name: ratio for name, ratio in ratios.items() if len(units_of(sides, name)) < 2}
    return replace(record, sides=sides, samples={**record.samples, "ratios": ratios})


def units_of(sides: dict[str, Json], metric: str) -> list[str]:
    """Several where one side counts samples, and the other only batches."""
    readings = (side["metrics"].get(metric, {}) for side in sides.values())
    return [*dict.fromkeys(one["unit"] for one in readings if "unit" in one)]
