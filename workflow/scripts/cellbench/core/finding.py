"""What the preflight found for one implementation and recipe, stored beside the cells."""

from collections.abc import Iterable
from dataclasses import dataclass

from cellbench.core.record import describe_failed_gates
from cellbench.core.spec import Json

RowName = tuple[str, str]  # an implementation and a recipe


# How like the reference's a row's work is, from worst to best, each with the gate's verdict.
MARKS = {"different": False, "not assessed": None, "reduced": None, "similar": None, "same": True}


def worst_mark(marks: Iterable[str]) -> str:
    return min(marks, key=list(MARKS).index)


@dataclass(frozen=True)
class Finding:
    gates: dict[str, Json]  # `same_work`; and `shape`, where there is an output contract
    error: str | None  # why it could not be tried in full
    preview: str | None  # an output, as a JPEG in base64
    spec: str = ""  # the digest of the spec for which it holds

    @property
    def blocks_cells(self) -> bool:
        return self.gates.get("shape", {}).get("passed") is False

    def faults(self) -> list[str]:
        return [*describe_failed_gates(self.gates), *([self.error] if self.error else [])]
