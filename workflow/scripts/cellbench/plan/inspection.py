"""Holds a request against today's machine, data and code, and against the stored cells."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from cellbench.core.cell import SIDES, Cell
from cellbench.core.errors import BadInput, indented_list
from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.record import Record
from cellbench.core.secrets import masked
from cellbench.core.spec import Json, Spec, differences
from cellbench.core.speed import schedule_of
from cellbench.identity.inputs import changed_inputs
from cellbench.identity.machine import hardware
from cellbench.identity.subject import Subject, read_subject
from cellbench.meters.device import select_gpu
from cellbench.plan.conda import ensure_environment
from cellbench.plan.environments import deploy
from cellbench.plan.family import Dataset, Family
from cellbench.plan.obstacles import dirty_trees, obstacles_anywhere
from cellbench.plan.request import Request
from cellbench.storage.record_file import DamagedRecord

Found = TypeVar("Found")
_PAIR_REVISION = 2  # raise it when a change to how pairs are measured would alter a number
_Key = tuple[str, str, str]  # family, implementation, recipe


def prepare_data(family: Family, cells: list[Cell]) -> Dataset:
    dataset = family.prepare()
    for cell in cells:
        family.dataset_of(cell, dataset)
    return dataset


class Inspection:
    """Looks at everything, so that all obstacles are reported at once.

    What cannot be found out (no GPU here, no data) goes into `unknowns`, and stored cells are
    compared on the rest. With `anywhere`, nothing is asked of this machine.
    """

    def __init__(
        self, request: Request, prepared: Mapping[str, Dataset] = {}, *, anywhere: bool = False
    ) -> None:
        self.request = request
        self._matrix = request.matrix
        self._shared = request.matrix.config.shared
        self._unknowns = ["the hardware, the data and the backends."] if anywhere else []
        self._gpu = None if anywhere else self._find(partial(select_gpu, self._shared.device))
        self.hardware = None if self._unknowns else hardware(self._gpu)
        self.datasets = dict(prepared)
        self._identities: dict[_Key, tuple[Program, Subject]] = {}
        self._subjects: dict[str, Subject | None] = {}
        looked_at = replace(request, cells=[*request.cells, *request.explored()])
        for family, cells in () if anywhere else looked_at.by_family().items():
            with request.containing(family):
                self._look_at(family, cells)
        store = self._matrix.store
        self.missing = [cell for cell in request.cells if not store.has(cell)]
        missing = set(self.missing)
        self.cells = list(dict.fromkeys([*request.cells, *request.stored_followers()]))
        self.stale: dict[Cell, str] = {}
        for cell in self.cells:
            if cell not in missing and cell.family not in self._matrix.broken:
                with request.containing(self._matrix.family(cell.family)):
                    if why := self._why_stale(cell):
                        self.stale[cell] = why
        self.stale.update(self._stale_neighbours())

    @property
    def unknowns(self) -> list[str]:
        return [*self._unknowns, *(f"{why}." for why in self._matrix.broken.values())]

    def spec(self, cell: Cell) -> Spec:
        return Spec(**self._known_spec(cell))

    def identity(self, cell: Cell) -> tuple[Program, Subject]:
        return self._identities[self._key(cell)]

    def can_run_again(self, stored: Cell) -> bool:
        """Whether a stored cell is of today's code, and may take turns as a yardstick."""
        identity = self._identities.get(self._key(stored))
        if not identity or identity[0].binary or stored in self.stale:
            return False
        return "why" not in schedule_of(self._matrix.store.read(stored))

    def obstacles(self) -> list[str]:
        """Why the run may not start on this machine."""
        obstacles = [*obstacles_anywhere(self.request), *self._unknowns]
        if self.request.needs_valid_cells:
            sources = {
                Path(f) for _, subject in self._identities.values() for f in subject.source_folders
            }
            obstacles += dirty_trees(sorted(sources), self._shared.results.root)
            obstacles += self._unreadable_gpu_memory()
        to_measure = (*self.missing, *self.stale, *self.request.leaders)
        due = {side for cell in to_measure for side in cell.sides}
        for family, cells in self.request.by_family().items():
            own = [cell for cell in cells if cell in due]
            with self.request.containing(family):
                obstacles += family.host_problems(own, self.datasets.get(family.name))
        if self.stale and self._shared.on_stale == "stop":
            obstacles.append(self.describe_stale())
        return list(dict.fromkeys(obstacles))

    def warnings(self) -> list[str]:
        families, warnings = self.request.by_family(), []
        if self._shared.schedule == "turns" and (why := self._matrix.why_no_turns):
            warnings.append(f"schedule is turns, but the cells are measured apart, as {why}")
        for family in families:
            with self.request.containing(family):
                warnings += [f"{family.name}: {text}" for text in family.warnings()]
        if broken := self._matrix.broken:  # whose implementations are not known
            return [*warnings, *(f"{name} is left out: {why}" for name, why in broken.items())]
        listed = {name for family in families for name in family.implementations}
        listed.update(cell.implementation for cells in families.values() for cell in cells)
        warnings += [
            f"the implementation {name} is defined, but no family lists it, so it will not run"
            for name in self._matrix.config.implementations
            if name not in listed
        ]
        return warnings

    def _unreadable_gpu_memory(self) -> list[str]:
        sizes = self._gpu.sizes_by_process() if self._gpu else None
        if isinstance(sizes, Missing):
            return [
                f"no cell could be valid: {sizes.reason}. Mend that, or set accept: diagnostic."
            ]
        return []

    def _look_at(self, family: Family, cells: list[Cell]) -> None:
        prepare = partial(prepare_data, family, cells)
        if dataset := self.datasets.get(family.name) or self._find(prepare):
            self.datasets[family.name] = dataset
            self._find(partial(self.request.exclude, family, dataset.excluded))
        own = (cell for cell in cells if cell.implementation not in family.excluded)
        for cell in {cell.row: cell for cell in own}.values():
            self._find(partial(self._identify, family, cell, dataset))

    def _key(self, cell: Cell) -> _Key:
        return cell.family, cell.implementation, cell.recipe

    def _identify(self, family: Family, cell: Cell, dataset: Dataset | None) -> None:
        name = cell.implementation
        ensure_environment(name, family.entries[name])
        program = deploy(family, name, family.program(cell, dataset))
        if (key := repr(program)) not in self._subjects:  # most recipes share one
            self._subjects[key] = None  # so that a failing probe is not repeated
            self._subjects[key] = read_subject(name, program)
        if subject := self._subjects[key]:
            self._identities[self._key(cell)] = program, subject

    def _find(self, look: Callable[[], Found]) -> Found | None:
        try:
            return look()
        except BadInput as error:
            if str(error) not in self._unknowns:
                self._unknowns.append(str(error))
            return None

    def _known_spec(self, cell: Cell) -> Json:
        if cell.is_pair:
            known = list(map(self._known_spec, cell.sides))
            sides = {name: one.pop("subject", None) for name, one in zip(SIDES, known, strict=True)}
            subject = {"backend": "pair", "revision": _PAIR_REVISION, "libraries": {}, **sides}
            is_known = all(sides.values()) and cell.family in self.datasets
            return {**known[1], **({"subject": subject} if is_known else {})}
        family = self._matrix.family(cell.family)
        work = {"device": self._matrix.device_kind, **family.work(cell)}
        if self._matrix.locked_mhz:
            work["locked_clocks_mhz"] = self._matrix.locked_mhz
        spec = {"work": work}
        if self.hardware:
            spec["hardware"] = self.hardware
        if dataset := self.datasets.get(cell.family):
            work["data"] = family.dataset_of(cell, dataset).digest
        if identity := self._identities.get(self._key(cell)):
            artifact = family.artifact(cell.recipe) if dataset else None
            if shapes := dataset and family.input_shapes(cell.recipe):
                work["inputs"] = shapes
            spec["subject"] = {**identity[1].spec, **({"artifact": artifact} if artifact else {})}
        return masked(spec, is_marked=True)

    def _why_stale(self, cell: Cell) -> str | None:
        try:
            record = self._matrix.store.read(cell)
        except DamagedRecord as error:
            return f"damaged: {error}"
        stored = vars(record.spec)
        today = {**stored, **self._known_spec(cell)}
        if cell.family not in self.datasets:
            # The data is unknown here, and so is whether it needs a second decoder.
            libraries = stored["subject"]["libraries"] | today["subject"]["libraries"]
            today["subject"] = {**stored["subject"], **today["subject"], "libraries": libraries}
            today["work"]["data"] = stored["work"]["data"]
        if "inputs" in stored["work"]:  # which only a machine that can run it knows
            today["work"].setdefault("inputs", stored["work"]["inputs"])
        if changes := list(differences(stored, today)):
            return f"stale: {'; '.join(changes)}"
        if change := self._changed_input(record):
            return f"stale: {change}"
        if record.reasons and self._shared.accept == "valid" and not record.aside:
            return f"stale: accept is valid, and it is diagnostic ({'; '.join(record.reasons)})"
        return None

    def _changed_input(self, record: Record) -> str | None:
        holders = [record.sides[name] for name in SIDES] if record.sides else [record.provenance]
        for side, holder in zip(record.cell.sides, holders, strict=True):
            if "inputs" in holder and (identity := self._identities.get(self._key(side))):
                for change in changed_inputs(holder["inputs"], *identity):
                    return change
        return None

    def _stale_neighbours(self) -> Iterator[tuple[Cell, str]]:
        """Other seeds of a row have its spec, so tables would pool them whatever they had read."""
        store, asked = self._matrix.store, set(self.cells)
        users = {key[:2] for key, (program, _) in self._identities.items() if program.source}
        rows = {(c.family, c.row) for c in asked if (c.family, c.implementation) in users}
        for family in {family for family, _ in rows}:
            for cell in store.cells(family):
                if cell not in asked and (family, cell.row) in rows:
                    with suppress(DamagedRecord):
                        if change := self._changed_input(store.read(cell)):
                            yield cell, f"stale: {change}"

    def describe_stale(self) -> str:
        store = self._matrix.store
        lines = [f"{store.path(cell)}\n    {why}" for cell, why in self.stale.items()]
        named = [str(store.path(cell)) for cell in self.request.named if cell in self.stale]
        retire = self.request.command("cellbench", "retire", *named)
        if self.request.cluster_job:  # the host that submits cannot see what is stale here
            retire = "--config on_stale=retire"
        return (
            f"{len(lines)} stored cell(s) cannot be used:\n{indented_list(lines)}\n"
            "Either keep them and measure into another folder, with --config results=NEW_FOLDER,\n"
            f"or move them to {store.root / 'retired'} and measure them again, with: {retire}"
        )
