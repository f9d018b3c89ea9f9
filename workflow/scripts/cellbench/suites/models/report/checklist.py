"""Twelve points to go through before a model benchmark is published."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cellbench.analysis.results import FamilyResults, Standing
from cellbench.core.record import Record
from cellbench.report.part import Selection

MET, NOT_MET, NOT_CHECKABLE = "met", "not met", "not checkable"

Answer = tuple[str, str]  # a state, and why


@dataclass(frozen=True)
class Point:
    title: str
    state: str
    detail: str


@dataclass(frozen=True)
class Scope:
    results: FamilyResults
    records: list[Record]

    @property
    def standings(self) -> list[Standing]:
        return [self.results.standings[record.cell] for record in self.records]

    @property
    def external(self) -> list[Record]:
        return [record for record in self.records if "binary" in record.spec.subject]

    @property
    def is_cuda(self) -> bool:
        return all(record.spec.work["device"] == "cuda" for record in self.records)

    def gates(self, passed: bool | None, *names: str) -> str:
        """Those of the named gates that have this verdict for any cell."""
        # An attempt of a search is not timed, so most gates are never put to it.
        timed = [self.results.standings[r.cell] for r in self.records if r.is_row]
        standings = timed if timed and passed is None else self.standings
        found = (n for one in standings for n in names if one.verdict(n) is passed)
        return _listed(found)


def checklist(selections: Iterable[Selection]) -> list[Point]:
    """Over several families, each point is at its worst.

    It is about engines side by side, so it leaves out pair cells and studies.
    """
    plain = (Scope(own, [r for r in some if not (r.sides or r.aside)]) for own, some in selections)
    scopes = [scope for scope in plain if scope.records]
    order = (NOT_MET, NOT_CHECKABLE, MET)
    return [
        Point(title, *min(map(answer, scopes), key=lambda one: order.index(one[0])))
        for title, answer in _POINTS.items()
        if scopes
    ]


def _trees(scope: Scope) -> Answer:
    trees = [tree for record in scope.records for tree in record.provenance["trees"]]
    if unclean := _listed(t["path"] for t in trees if t["state"] in ("dirty", "unknown")):
        return NOT_MET, f"not clean: {unclean}"
    if outside := _listed(tree["path"] for tree in trees if not tree["commit"]):
        return NOT_CHECKABLE, f"in no repository: {outside}"
    return MET, f"at {_listed(tree['commit'][:12] for tree in trees)}"


def _inputs(scope: Scope) -> Answer:
    if not all(one.is_current for one in scope.standings):
        return NOT_MET, "some cells are of an earlier program or recipe"
    if len({record.spec.work["data"] for record in scope.records}) > 1:
        return NOT_MET, "the cells read different data"
    return MET, "one data digest, and each program as the latest run found it"


def _builds(scope: Scope) -> Answer:
    types = {
        r.cell.implementation: r.provenance.get("build", {}).get("type") for r in scope.external
    }
    if other := _listed(
        n for n, kind in types.items() if kind is not None and kind.lower() != "release"
    ):
        return NOT_MET, f"not a Release build: {other}"
    if unknown := _listed(name for name, kind in types.items() if kind is None):
        return NOT_CHECKABLE, f"no CMake cache says how it was built: {unknown}"
    if silent := _names(r for r in scope.external if "device" not in r.samples.get("printed", {})):
        return NOT_CHECKABLE, f"prints no device: {silent}"
    return MET, "each engine ran on the device that was asked for"


def _equal_work(scope: Scope) -> Answer:
    if failed := scope.gates(False, "shape", "same_work", "model"):
        return NOT_MET, f"failed: {failed}"
    if scope.external:
        return NOT_CHECKABLE, f"only its shapes can be compared: {_names(scope.external)}"
    if scope.gates(None, "shape", "same_work"):
        return NOT_CHECKABLE, "there is no other engine to compare with"
    return MET, "one loop drives the engines, and their outputs and losses agree"


def _timing(scope: Scope) -> Answer:
    if scope.external:
        return NOT_CHECKABLE, f"times itself: {_names(scope.external)}"
    return MET, "cellbench's own loop does both"


def _rotation(scope: Scope) -> Answer:
    results = scope.results
    if absent := [
        cell for cell in results.request.cells(results.name) if cell not in results.standings
    ]:
        return NOT_MET, f"{len(absent)} cell(s) are missing"
    rounds: dict[tuple[str, int], dict[int, list[str]]] = {}
    for record in sorted(results.records, key=lambda record: str(record.provenance["time"])):
        cell = record.cell
        if record.is_row:
            own = rounds.setdefault((cell.recipe, cell.batch), {})
            own.setdefault(cell.seed, []).append(cell.implementation)
    compared = [o for o in rounds.values() if len(o) > 1 and max(map(len, o.values())) > 1]
    if not compared:
        return NOT_CHECKABLE, "it takes two engines and two rounds"
    if any(len({order[0] for order in own.values()}) == 1 for own in compared):
        return NOT_MET, "one engine went first in every round"
    return MET, "the rounds start with different engines"


def _machine(scope: Scope) -> Answer:
    if any(r.startswith("busy machine") for one in scope.standings for r in one.reasons):
        return NOT_MET, "the machine was busy"
    if scope.gates(False, "clocks"):
        return NOT_MET, "the GPU's clocks moved or were throttled"
    if not scope.is_cuda or scope.gates(None, "clocks"):
        return NOT_CHECKABLE, "the machine was quiet, but heat and throttling were not read"
    return MET, "the machine was quiet, and the GPU was not throttled"


def _clocks(scope: Scope) -> Answer:
    if not scope.is_cuda:
        return NOT_CHECKABLE, "a CPU's clocks are not read"
    if scope.gates(False, "clocks"):
        return NOT_MET, "they did not hold"
    if scope.gates(None, "clocks"):
        return NOT_CHECKABLE, "they could not be read"
    if not all("locked_clocks_mhz" in record.provenance for record in scope.records):
        return NOT_CHECKABLE, "they held, but cellbench did not lock them, and no lock can be read"
    return MET, "they held, and a cell is stored only once its lock is undone"


def _instruments(scope: Scope) -> Answer:
    memory = "peak_device_memory_over_idle" if scope.is_cuda else "peak_host_memory"
    timed = [record for record in scope.records if record.is_row]
    if not timed:
        return NOT_CHECKABLE, "no cell is timed"
    for record in timed:
        for name in (memory, "energy"):
            if why := record.metrics[name].get("missing"):
                return NOT_MET, f"{name} is missing: {why}"
    instruments = {record.provenance["energy_instrument"] for record in timed}
    return MET if len(instruments) == 1 else NOT_MET, _listed([memory, *sorted(instruments)])


def _gates(scope: Scope) -> Answer:
    names = ("quality", "same_work", "variation")
    if failed := scope.gates(False, *names, "finite"):
        return NOT_MET, f"failed: {failed}"
    if unassessed := scope.gates(None, *names):
        return NOT_CHECKABLE, f"not assessed for every cell: {unassessed}"
    return MET, _listed(names)


def _places(scope: Scope) -> Answer:
    if scope.results.damaged:
        return NOT_MET, f"{len(scope.results.damaged)} file(s) are damaged or misplaced"
    if count := sum(bool(one.reasons) for one in scope.standings):
        return NOT_MET, f"{count} diagnostic cell(s) lie among the results, marked as such"
    return MET, "every cell is valid, and at its own path"


def _traceable(scope: Scope) -> Answer:
    hosts = [record.provenance["machine"].get("host") for record in scope.records]
    if not all(hosts):
        return NOT_MET, "a cell names no machine"
    return MET, f"each cell has its path and command, and names {_listed(hosts)}"


def _names(records: Iterable[Record]) -> str:
    return _listed(record.cell.implementation for record in records)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


_POINTS: dict[str, Callable[[Scope], Answer]] = {
    "The trees are clean, and their commits on record": _trees,
    "Data and programs match their hashes": _inputs,
    "Release builds, on the intended device": _builds,
    "Equal work, shapes, precision and stopping rules": _equal_work,
    "The warm-up is untimed, and the device synchronised": _timing,
    "The order rotates, and every round is kept": _rotation,
    "Load, heat and throttling stayed within limits": _machine,
    "The clocks were locked, then restored": _clocks,
    "Memory and energy come from named, comparable instruments": _instruments,
    "The quality, determinism and variation gates passed": _gates,
    "Each result is in its right place": _places,
    "Figures lead back to raw files and the real machine": _traceable,
}
