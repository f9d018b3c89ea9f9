"""The content of a cell's file."""

import functools
import json
from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from cellbench.core.cell import Cell
from cellbench.core.spec import Json, Spec, digest

FORMAT = 1
SCHEMA_FILE = Path(__file__).with_name("record.schema.json")
NOISE_GATES = ("variation", "clocks")  # a row that fails only these still does the right work
MAX_RECORD_BYTES = 16 * 2**20


class DamagedRecord(Exception):
    """The file is not a record as cellbench wrote it."""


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

    @property
    def status(self) -> str:
        return "diagnostic" if self.reasons else "valid"

    @property
    def suite(self) -> str:
        return str(self.provenance.get("suite", "augment"))

    @property
    def is_attempt(self) -> bool:
        """Of a capacity search."""
        return bool(self.provenance.get("is_attempt"))

    @property
    def study(self) -> str:
        return str(self.provenance.get("study", ""))

    @property
    def is_row(self) -> bool:
        """Whether it is a plain measurement, which the summary pools."""
        return not (self.is_attempt or self.sides or self.study)

    def to_json(self) -> Json:
        body = {"format": FORMAT, "status": self.status, **asdict(self)}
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


def read_record(path: Path) -> Record:
    """Read a record, checking its syntax, schema and checksum."""
    document = _parse(path)
    try:
        _schema_check()(document)
    except ValueError as error:
        raise DamagedRecord(f"it does not fit the record's schema ({error})") from None
    checksum = document.pop("checksum")
    try:
        is_intact = checksum == digest(document)
    except ValueError:
        raise DamagedRecord("it holds a number that is not finite") from None
    if not is_intact:
        raise DamagedRecord("its checksum does not match, so it was changed after it was written")
    return Record(
        cell=Cell(**document["cell"]),
        spec=Spec(**document["spec"]),
        outcome=document["outcome"],
        reasons=document["reasons"],
        notes=document["notes"],
        metrics=document["metrics"],
        samples=document["samples"],
        gates=document["gates"],
        provenance=document["provenance"],
        sides=document.get("sides", {}),
    )


def _parse(path: Path) -> Any:
    if not path.is_file():
        raise DamagedRecord("it is not a plain file")
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise DamagedRecord(f"it is larger than {MAX_RECORD_BYTES // 2**20} MiB")
    try:
        document = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise DamagedRecord(f"it is truncated or not JSON ({error})") from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise DamagedRecord(f"it has format {version}, which needs a newer cellbench")
    return document


@functools.cache
def _schema_check() -> Callable[[Any], object]:
    # Imported late: the job that writes a record has a time budget, and never reads one.
    import fastjsonschema

    check: Callable[[Any], object] = fastjsonschema.compile(json.loads(SCHEMA_FILE.read_bytes()))
    return check
