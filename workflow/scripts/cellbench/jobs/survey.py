"""Holds a request against today's machine, data and code, and against the stored cells."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from cellbench.core.cell import SIDES, Cell
from cellbench.core.errors import BadInput, indented_list
from cellbench.core.family import Dataset, Family
from cellbench.core.metrics import Missing
from cellbench.core.program import Program
from cellbench.core.record import DamagedRecord
from cellbench.core.spec import Json, Spec, differences
from cellbench.jobs.obstacles import dirty_trees, obstacles_anywhere
from cellbench.jobs.request import Request
from cellbench.meters.conda import ensure_environment
from cellbench.meters.device import select_gpu
from cellbench.meters.machine import hardware
from cellbench.meters.subject import Subject, read_subject

Found = TypeVar("Found")
_Key = tuple[str, str, str | None, str]  # family, implementation, the recipe's source, its study


class Survey:
    """Looks at everything, so that all obstacles are reported at once.

    What cannot be found out (no GPU here, no data) goes into `unknowns`, and stored cells are
    compared on the rest. With `anywhere`, nothing is asked of this machine.
    """

    def __init__(self, request: Request, *, anywhere: bool = False) -> None:
        self.request = request
        self._matrix = request.matrix
        self._shared = request.matrix.config.shared
        self.unknowns = ["the hardware, the data and the backends."] if anywhere else []
        self._gpu = None if anywhere else self._find(partial(select_gpu, self._shared.device))
        self.hardware = None if self.unknowns else hardware(self._gpu)
        self.datasets: dict[str, Dataset] = {}
        self._identities: dict[_Key, tuple[Program, Subject]] = {}
        for family, cells in () if anywhere else request.by_family().items():
            self._look_at(family, cells)
        store = self._matrix.store
        self.missing = [cell for cell in request.cells if not store.has(cell)]
        missing = set(self.missing)
        self.cells = list(dict.fromkeys([*request.cells, *request.stored_followers()]))
        stored = (cell for cell in self.cells if cell not in missing)
        self.stale = {cell: why for cell in stored if (why := self._why_stale(cell))}

    def spec(self, cell: Cell) -> Spec:
        return Spec(**self._known_spec(cell))

    def identity(self, cell: Cell) -> tuple[Program, Subject]:
        return self._identities[self._key(cell)]

    def obstacles(self) -> list[str]:
        """Why the run may not start on this machine."""
        obstacles = [*obstacles_anywhere(self.request), *self.unknowns]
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
            obstacles += family.host_problems(own, self.datasets.get(family.name))
        if self.stale and self._shared.on_stale == "stop":
            obstacles.append(self.describe_stale())
        return list(dict.fromkeys(obstacles))

    def warnings(self) -> list[str]:
        families = self.request.by_family()
        warnings = [f"{family.name}: {text}" for family in families for text in family.warnings()]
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
        def prepare() -> Dataset:
            dataset = family.prepare()
            for cell in cells:
                family.dataset_of(cell, dataset)
            return dataset

        if dataset := self._find(prepare):
            self.datasets[family.name] = dataset
        for key in dict.fromkeys(map(self._key, cells)):
            self._find(partial(self._identify, family, key, dataset))

    def _key(self, cell: Cell) -> _Key:
        family = self._matrix.family(cell.family)
        return (
            cell.family,
            cell.implementation,
            family.source(cell.recipe),
            family.study(cell.recipe),
        )

    def _identify(self, family: Family, key: _Key, dataset: Dataset | None) -> None:
        _, name, source, study = key
        ensure_environment(name, self._matrix.config.implementations.get(name))
        program = family.study_program(name, study) if study else family.program(name, dataset)
        program = replace(family.deploy(name, program), source=source or program.source)
        self._identities[key] = program, read_subject(name, program)

    def _find(self, look: Callable[[], Found]) -> Found | None:
        try:
            return look()
        except BadInput as error:
            if str(error) not in self.unknowns:
                self.unknowns.append(str(error))
            return None

    def _known_spec(self, cell: Cell) -> Json:
        if cell.is_pair:
            known = list(map(self._known_spec, cell.sides))
            sides = {name: one.pop("subject", None) for name, one in zip(SIDES, known, strict=True)}
            subject = {"backend": "pair", "libraries": {}, **sides}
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
            spec["subject"] = {**identity[1].spec, **({"artifact": artifact} if artifact else {})}
        return spec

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
        if changes := list(differences(stored, today)):
            return f"stale: {'; '.join(changes)}"
        if record.reasons and self._shared.accept == "valid" and not record.study:
            return f"stale: accept is valid, and it is diagnostic ({'; '.join(record.reasons)})"
        return None

    def describe_stale(self) -> str:
        store = self._matrix.store
        lines = [f"{store.path(cell)}\n    {why}" for cell, why in self.stale.items()]
        named = [str(store.path(cell)) for cell in self.request.named if cell in self.stale]
        retire = self.request.command("cellbench", "retire", *named)
        if self.request.share:  # the host that submits cannot see what is stale here
            retire = "--config on_stale=retire"
        return (
            f"{len(lines)} stored cell(s) cannot be used:\n{indented_list(lines)}\n"
            "Either keep them and measure into another folder, with --config results=NEW_FOLDER,\n"
            f"or move them to {store.root / 'retired'} and measure them again, with: {retire}"
        )
