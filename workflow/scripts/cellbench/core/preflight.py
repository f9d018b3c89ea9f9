"""What the preflight found for one implementation and recipe, stored beside the cells."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.record import describe_failed_gates
from cellbench.core.spec import Json
from cellbench.core.store import Store

PairName = tuple[str, str]  # an implementation and a recipe


# How like the reference's a row's work is, from worst to best, each with the gate's verdict.
MARKS = {"different": False, "not assessed": None, "similar": None, "same": True}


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


def write_finding(store: Store, family: str, pair: PairName, finding: Finding) -> None:
    replace_file(_path(store, family, pair), encode_json({"format": 1, **asdict(finding)}))


def read_finding(store: Store, family: str, pair: PairName) -> Finding | None:
    """None if there is none or it is damaged: either way, the next run makes it again."""
    try:
        content = json.loads(_path(store, family, pair).read_bytes())
        gates = {name: dict(gate) for name, gate in dict(content["gates"]).items()}
        finding = Finding(gates, content["error"], content["preview"], content["spec"])
        is_whole = all({"passed", "detail"} <= gate.keys() for gate in gates.values())
        return finding if is_whole and gates["same_work"]["mark"] in MARKS else None
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _path(store: Store, family: str, pair: PairName) -> Path:
    implementation, recipe = pair
    return store.root / family / "preflight" / implementation / f"{recipe}.json"
