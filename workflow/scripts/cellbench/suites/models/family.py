"""The model families' answers to the core's questions."""

import functools
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import Program, RunSteps
from cellbench.core.spec import Json
from cellbench.plan.family import Dataset
from cellbench.storage.extras import for_device, install_command
from cellbench.suites.models import rows
from cellbench.suites.models import settings as sections
from cellbench.suites.models.data.manifest import read_manifest
from cellbench.suites.models.engines.table import ENGINES
from cellbench.suites.models.external.cmake import describe_build
from cellbench.suites.models.external.protocol import driver_variables
from cellbench.suites.models.recipes import RECIPES, TIMED
from cellbench.suites.models.studies import plan
from cellbench.suites.models.studies.names import study_of
from cellbench.suites.searching import CAPACITY, SearchingFamily
from cellbench.worker.window import meter_seconds

_PACKAGE = "cellbench.suites.models"
_LISTABLE = [*TIMED, *plan.RECIPES]
_REVISION = 4  # raise it when a change to an engine or the protocol would alter a number


class ModelFamily(SearchingFamily):
    settings: sections.ModelSettings
    bare_backends = ("driver",)
    backends = rows.BACKENDS
    kind: ClassVar[str]
    warmups: ClassVar[dict[str, int]]  # epochs or passes, by mode
    driver_options: ClassVar[tuple[str, ...]]  # the settings that a driver is given, in order
    fixed_for_drivers: ClassVar[Json] = {}  # those that the protocol cannot give it

    def __init__(
        self, name: str, settings: sections.ModelSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._binaries: dict[tuple[str, str], Path] = {}
        self._studies = plan.Studies(name, self.kind, settings, self._threads, device_kind)
        self.gate_limits = {
            "quality": settings.quality_tolerance,
            "variation": settings.variation_limit,
        }
        for own_name, entry in self.entries.items():
            if isinstance(entry, rows.DriverEntry):
                rows.check_entry(own_name, entry, config)
        chosen = self.choose("recipes", enumerate(settings.recipes), _LISTABLE, meaning_all=TIMED)
        self.known_recipes = [*TIMED, *(CAPACITY + recipe for recipe in TIMED), *plan.RECIPES]
        self.recipes = self._with_searches([recipe for recipe in chosen if recipe in TIMED])
        self.recipes += filter(study_of, chosen)
        if any(study_of(recipe) == "quality" for recipe in chosen):
            self.data_extras = ["bleu"] if self.kind == "transformer" else []

    @property
    def _searchable(self) -> list[str]:
        return [recipe for recipe in self.recipes if not study_of(recipe)]

    def cells(self) -> list[Cell]:
        every = itertools.product(self.implementations, filter(study_of, self.recipes))
        studied = [row for row in every if not self.why_unsupported(*row)]
        return super().cells() + self._studies.cells(studied)

    def named_paths(self) -> dict[tuple[str, ...], object]:
        section = self.config.sections[self.kind]
        is_fetched = str(section["data"]).lower() == "public"
        return {(key,): section.get(key) for key in ("labels", *(() if is_fetched else ["data"]))}

    def dataset_of(self, cell: Cell, dataset: Dataset) -> Dataset:
        if not study_of(cell.recipe):
            return dataset
        return self._studies.dataset(cell, dataset, self.place("quality_epochs"))

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        row = self.entries[implementation]
        if reason := self._why_not_listed(implementation, _LISTABLE, recipe.removeprefix(CAPACITY)):
            return reason
        if (engine := ENGINES.get(row.backend)) and self.kind in engine.unsupported:
            return engine.unsupported[self.kind]
        if study_of(recipe):
            return self._studies.why_unsupported(row, recipe)
        if (row.backend, RECIPES[recipe].precision, self.device_kind) == ("opennn", "bf16", "cpu"):
            return "OpenNN has bf16 only on CUDA"
        for key, value in self.fixed_for_drivers.items():
            if self._is_external(implementation) and self.settings.model()[key] != value:
                return f"the driver protocol cannot pass {key}, so it must stay {value}"
        return None

    def prepare(self) -> Dataset:
        # Imported late: listing cells needs no pandas and no image library.
        from cellbench.suites.models.data.prepare import prepare_data

        return prepare_data(self.kind, self.settings, self.config.shared.cache, self.place)

    def build(self, implementation: str) -> None:
        if self._is_external(implementation) and self.entries[implementation].source:
            for study in dict.fromkeys(map(study_of, self.recipes)):
                self._binary(implementation, study)

    def work(self, cell: Cell) -> Json:
        if study_of(cell.recipe):
            return self._studies.work(cell)
        recipe = RECIPES[cell.recipe]
        work: Json = {"mode": recipe.mode, "precision": recipe.precision}
        if recipe.is_attempt:
            work |= {"warmup": 0, "timed": 1, "memory_cap_mib": self.demands(cell).memory_cap_mib}
        else:
            timed = self.settings.epochs if recipe.mode == "train" else self.settings.repeats
            work |= {"warmup": self.warmups[recipe.mode], "timed": timed}
        return {"settings": {**self.settings.model(), "threads": self._threads}, "recipe": work}

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        implementation, study = cell.implementation, study_of(cell.recipe)
        row = self.entries[implementation]
        binary = self._binary(implementation, study) if row.is_external else None
        module = f"studies.{study}" if study else "external.launch" if binary else "engines.measure"
        engine, is_cuda = ENGINES.get(row.backend), self.device_kind == "cuda"
        return self.new_program(
            cell,
            f"{_PACKAGE}.{module}",
            threads=self._threads,
            revision=_REVISION,
            imports=["numpy", *(engine.imports if engine else ())],
            plugins=[*engine.cuda_plugins] if engine and is_cuda else [],
            install_command=install_command(
                row.interpreter, for_device(self.environment(implementation), self.device_kind)
            ),
            cores=self._cores if self.device_kind == "cpu" else None,
            trees=[] if binary else row.trees,
            binary=str(binary) if binary else None,
            build=describe_build(binary) if binary else {},
        )

    def environment(self, implementation: str) -> str:
        row = self.entries[implementation]
        return "" if row.is_external else ENGINES[row.backend].environment

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        from cellbench.suites.models.architecture import parameter_count

        if study := study_of(cell.recipe):
            row = self.entries[cell.implementation]
            binary = self._binary(cell.implementation, study) if row.is_external else None
            assignment = self._studies.assignment(cell, self.dataset_of(cell, dataset), row, binary)
            variables = driver_variables(self._threads, "strict" if study == "quality" else "fp32")
            return {**assignment, "env": row.env | (variables if binary else {})}
        manifest, recipe = _manifest(dataset.manifest), RECIPES[cell.recipe]
        row, model = self.entries[cell.implementation], self.settings.model()
        setup: Json = {"backend": row.backend, "kind": self.kind, "model": model | manifest.facts}
        setup |= {"mode": recipe.mode, "precision": recipe.precision}
        setup |= {"device": self.device_kind, "threads": self._threads}
        setup["xla_flags"] = row.env.get("XLA_FLAGS", "")
        assignment = {**self.work(cell)["recipe"], "setup": setup, "is_attempt": recipe.is_attempt}
        assignment["shortest_seconds"] = 0 if recipe.is_attempt else meter_seconds(self.device_kind)
        if not self._is_external(cell.implementation):
            return {**assignment, "arrays": manifest.arrays}
        return {
            **assignment,
            "binary": str(self._binary(cell.implementation)),
            "files": [manifest.train, manifest.test] if recipe.mode == "train" else [manifest.test],
            "options": [model[key] for key in self.driver_options],
            "parameters": parameter_count(self.kind, model),
            "env": {**row.env, **driver_variables(self._threads, recipe.precision)},
        }

    def demands(self, cell: Cell) -> Demands:
        if study_of(cell.recipe):
            return self._studies.demands(cell)
        is_cuda = self.device_kind == "cuda"
        if RECIPES[cell.recipe].is_attempt:
            return self._attempt_demands()
        return Demands(
            ["throughput", *(["peak_device_memory_over_idle"] if is_cuda else [])],
            steady_clocks=True,
            settle_seconds=self.settings.settle_seconds,
            takes_turns=not self._is_external(cell.implementation),
        )

    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[RowName, Finding]:
        from cellbench.suites.models.preflight import preflight_engines  # late: it needs NumPy

        return preflight_engines(self, self._is_external, cells, dataset, run_steps)

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        problems = [
            f"{self.place('batch')}: the data has {largest:,} samples for {cell.recipe}, so a "
            f"batch of {cell.batch:,} would take no step. Lower it, or raise 'samples'."
            for cell in cells
            if not study_of(cell.recipe)
            and cell.batch > (largest := self._largest_batch(cell, dataset))
        ]
        problems += [
            f"{self.name}/{cell.recipe}: its batch must be {plan.SMALL_BATCH}."
            for cell in cells
            if study_of(cell.recipe) in ("startup", "deployment") and cell.batch != plan.SMALL_BATCH
        ]
        return problems + super().host_problems(cells, dataset)

    def warnings(self) -> list[str]:
        shared, warnings = self.config.shared, super().warnings()
        is_gated = self.device_kind == "cuda" and any(recipe in TIMED for recipe in self.recipes)
        if is_gated and shared.accept == "valid" and not shared.lock_clocks:
            warnings.append(
                "accept is valid, so a cell is refused if the GPU's clocks move or meet its power "
                "cap. Set lock_clocks, unless you have locked them yourself"
            )
        return warnings

    def _is_external(self, implementation: str) -> bool:
        return self.entries[implementation].is_external

    def _binary(self, name: str, study: str = "") -> Path:
        if (name, study) not in self._binaries:
            entry = self.entries[name]
            assert isinstance(entry, rows.DriverEntry)
            found = rows.find_binary(name, entry, self.kind, self.config, study)
            self._binaries[name, study] = found
        return self._binaries[name, study]

    def _largest_batch(self, cell: Cell, dataset: Dataset | None) -> int:
        """In an attempt a built-in engine repeats the samples to fill its batch."""
        recipe = RECIPES[cell.recipe]
        if not dataset or (recipe.is_attempt and not self._is_external(cell.implementation)):
            return sys.maxsize
        return _manifest(dataset.manifest).samples[recipe.mode]


class DenseFamily(ModelFamily):
    kind, settings_model = "dense", sections.DenseSettings
    warmups: ClassVar = {"train": 2, "infer": 2}
    driver_options = ("hidden", "layers", "activation")


class CnnFamily(ModelFamily):
    kind, settings_model = "cnn", sections.CnnSettings
    warmups: ClassVar = {"train": 2, "infer": 1}
    driver_options = ("image_size",)
    fixed_for_drivers: ClassVar = {"width": 64, "blocks": [3, 4, 6, 3]}


class TransformerFamily(ModelFamily):
    kind, settings_model = "transformer", sections.TransformerSettings
    warmups: ClassVar = {"train": 1, "infer": 1}
    driver_options = ("width", "layers")


class LstmFamily(ModelFamily):
    kind, settings_model = "lstm", sections.LstmSettings
    warmups: ClassVar = {"train": 2, "infer": 1}
    driver_options = ("hidden", "past")


_manifest = functools.cache(read_manifest)
