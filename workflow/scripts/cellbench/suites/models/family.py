"""The model families' answers to the core's questions."""

import functools
import itertools
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from cellbench.core.cell import Cell
from cellbench.core.config import Config
from cellbench.core.demands import Demands
from cellbench.core.extras import install_command
from cellbench.core.family import Dataset
from cellbench.core.implementation import Implementation
from cellbench.core.preflight import Finding, PairName
from cellbench.core.program import Program, RunSteps
from cellbench.core.spec import Json
from cellbench.core.studies import study_of
from cellbench.meters.jax_start import JAX_PLUGINS
from cellbench.suites.models import rows, settings
from cellbench.suites.models.data.manifest import read_manifest
from cellbench.suites.models.external.cmake import describe_build
from cellbench.suites.models.external.protocol import driver_variables
from cellbench.suites.models.recipes import RECIPES, TIMED
from cellbench.suites.models.studies import plan
from cellbench.suites.searching import CAPACITY, SearchingFamily

_PACKAGE = "cellbench.suites.models"
_LISTABLE = [*TIMED, *plan.RECIPES]
_REVISION = 1  # raise it when a change to an engine or the protocol would alter a number


class ModelFamily(SearchingFamily):
    suite = "models"
    backends = rows.BACKENDS
    kind: ClassVar[str]
    warmups: ClassVar[dict[str, int]]  # epochs or passes, by mode
    driver_options: ClassVar[tuple[str, ...]]  # the settings that a driver is given, in order
    fixed_for_drivers: ClassVar[Json] = {}  # those that the protocol cannot give it

    def __init__(
        self, name: str, settings: settings.ModelSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._settings = settings
        self._binaries: dict[tuple[str, str], Path] = {}
        self._studies = plan.Studies(name, self.kind, settings, self._threads, device_kind)
        self.gate_limits = {
            "quality": settings.quality_tolerance,
            "variation": settings.variation_limit,
        }
        own = self._own_implementations(rows.BUILT_IN)
        for own_name, entry in own.items():
            rows.check_entry(own_name, entry, config)
        self._rows = {backend: Implementation(backend=backend) for backend in rows.BUILT_IN} | own
        self._set_implementations(self._rows, settings.implementations)
        chosen = self._choose("recipes", enumerate(settings.recipes), _LISTABLE, meaning_all=TIMED)
        self._set_recipes([recipe for recipe in chosen if recipe in TIMED], TIMED)
        self.known_recipes += plan.RECIPES
        self.recipes += filter(self.study, chosen)
        if any(self.study(recipe) == "quality" for recipe in chosen):
            self.data_extra = "bleu" if self.kind == "transformer" else ""

    def cells(self) -> list[Cell]:
        pairs = itertools.product(self.implementations, filter(self.study, self.recipes))
        studied = [pair for pair in pairs if not self.why_unsupported(*pair)]
        return super().cells() + self._studies.cells(studied)

    def study(self, recipe: str) -> str:
        return study_of(recipe)

    def study_program(self, implementation: str, study: str) -> Program:
        return self._program(implementation, f"{_PACKAGE}.studies.{study}", study)

    def dataset_of(self, cell: Cell, dataset: Dataset) -> Dataset:
        if not self.study(cell.recipe):
            return dataset
        return self._studies.dataset(cell, dataset, self._place("quality_epochs"))

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        row = self._rows[implementation]
        if reason := self._why_not_listed(implementation, _LISTABLE, recipe.removeprefix(CAPACITY)):
            return reason
        if (row.backend, self.kind) == ("torch_compiled", "lstm"):
            return "torch.compile does not trace nn.LSTM, so it would run eagerly"
        if self.study(recipe):
            return self._studies.why_unsupported(row, recipe)
        if (row.backend, RECIPES[recipe].precision, self.device_kind) == ("opennn", "bf16", "cpu"):
            return "OpenNN has bf16 only on CUDA"
        for key, value in self.fixed_for_drivers.items():
            if self._is_external(implementation) and self._settings.model()[key] != value:
                return f"the driver protocol cannot pass {key}, so it must stay {value}"
        return None

    def prepare(self) -> Dataset:
        # Imported late: listing cells needs no pandas and no image library.
        from cellbench.suites.models.data.prepare import prepare_data

        return prepare_data(self.kind, self._settings, self.config.shared.cache, self._place)

    def build(self, implementation: str) -> None:
        if self._is_external(implementation) and self._rows[implementation].source:
            for study in dict.fromkeys(map(self.study, self.recipes)):
                self._binary(implementation, study)

    def work(self, cell: Cell) -> Json:
        if self.study(cell.recipe):
            return self._studies.work(cell)
        recipe = RECIPES[cell.recipe]
        work: Json = {"mode": recipe.mode, "precision": recipe.precision}
        if recipe.is_attempt:
            work |= {"warmup": 0, "timed": 1, "memory_cap_mib": self.demands(cell).memory_cap_mib}
        else:
            timed = self._settings.epochs if recipe.mode == "train" else self._settings.repeats
            work |= {"warmup": self.warmups[recipe.mode], "timed": timed}
        return {"settings": {**self._settings.model(), "threads": self._threads}, "recipe": work}

    def program(self, implementation: str, dataset: Dataset | None) -> Program:
        module = "external.launch" if self._is_external(implementation) else "engines.measure"
        return self._program(implementation, f"{_PACKAGE}.{module}")

    def _program(self, implementation: str, module: str, study: str = "") -> Program:
        row = self._rows[implementation]
        binary = self._binary(implementation, study) if row.is_external else None
        return Program(
            python=row.interpreter,
            module=module,
            env=row.env,
            threads=self._threads,
            backend=row.backend,
            revision=_REVISION + self._has_own_revision(row.backend),
            imports=["numpy", *rows.IMPORTS.get(row.backend, ())],
            plugins=JAX_PLUGINS if (row.backend, self.device_kind) == ("jax", "cuda") else [],
            source=None,
            install_command=install_command(row.interpreter, self.extra(implementation)),
            cores=self._cores if self.device_kind == "cpu" else None,
            trees=[] if binary else row.trees,
            binary=str(binary) if binary else None,
            build=describe_build(binary) if binary else {},
        )

    def _has_own_revision(self, backend: str) -> bool:
        """Cells with an LSTM in float16, or with jax held to 75% of a GPU, are stale. No others."""
        is_torch_lstm = self.kind == "lstm" and backend.startswith("torch")
        return self.device_kind == "cuda" and (is_torch_lstm or backend == "jax")

    def extra(self, implementation: str) -> str:
        row = self._rows[implementation]
        return "" if row.is_external else row.backend.removesuffix("_compiled")

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        from cellbench.suites.models.architecture import parameter_count

        if study := self.study(cell.recipe):
            row = self._rows[cell.implementation]
            binary = self._binary(cell.implementation, study) if row.is_external else None
            assignment = self._studies.assignment(cell, self.dataset_of(cell, dataset), row, binary)
            variables = driver_variables(self._threads, "strict" if study == "quality" else "fp32")
            return {**assignment, "env": row.env | (variables if binary else {})}
        manifest, recipe = _manifest(dataset.manifest), RECIPES[cell.recipe]
        row, model = self._rows[cell.implementation], self._settings.model()
        setup: Json = {"backend": row.backend, "kind": self.kind, "model": model | manifest.facts}
        setup |= {"mode": recipe.mode, "precision": recipe.precision}
        setup |= {"device": self.device_kind, "threads": self._threads}
        setup["xla_flags"] = row.env.get("XLA_FLAGS", "")
        assignment = {**self.work(cell)["recipe"], "setup": setup, "is_attempt": recipe.is_attempt}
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
        if self.study(cell.recipe):
            return self._studies.demands(cell)
        is_cuda = self.device_kind == "cuda"
        if RECIPES[cell.recipe].is_attempt:
            return self._attempt_demands()
        return Demands(
            ["throughput", *(["peak_device_memory_over_idle"] if is_cuda else [])],
            steady_clocks=True,
            settle_seconds=self._settings.settle_seconds,
        )

    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[PairName, Finding]:
        from cellbench.suites.models.preflight import preflight_engines  # late: it needs NumPy

        return preflight_engines(self, self._is_external, cells, dataset, run_steps)

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        problems = [
            f"{self._place('batch')}: the data has {largest:,} samples for {cell.recipe}, so a "
            f"batch of {cell.batch:,} would take no step. Lower it, or raise 'samples'."
            for cell in cells
            if not self.study(cell.recipe)
            and cell.batch > (largest := self._largest_batch(cell, dataset))
        ]
        problems += [
            f"{self.name}/{cell.recipe}: its batch must be {plan.SMALL_BATCH}."
            for cell in cells
            if self.study(cell.recipe) in ("startup", "deployment")
            and cell.batch != plan.SMALL_BATCH
        ]
        return problems + super().host_problems(cells, dataset)

    def takes_turns(self, implementation: str) -> bool:
        return not self._is_external(implementation)

    def _is_external(self, implementation: str) -> bool:
        return self._rows[implementation].is_external

    def _binary(self, name: str, study: str = "") -> Path:
        if (name, study) not in self._binaries:
            found = rows.find_binary(name, self._rows[name], self.kind, self.config, study)
            self._binaries[name, study] = found
        return self._binaries[name, study]

    def _largest_batch(self, cell: Cell, dataset: Dataset | None) -> int:
        """In an attempt a built-in engine repeats the samples to fill its batch."""
        recipe = RECIPES[cell.recipe]
        if not dataset or (recipe.is_attempt and not self._is_external(cell.implementation)):
            return sys.maxsize
        return _manifest(dataset.manifest).samples[recipe.mode]


class DenseFamily(ModelFamily):
    kind, settings_model = "dense", settings.DenseSettings
    warmups: ClassVar = {"train": 2, "infer": 2}
    driver_options = ("hidden", "layers", "activation")


class CnnFamily(ModelFamily):
    kind, settings_model = "cnn", settings.CnnSettings
    warmups: ClassVar = {"train": 2, "infer": 1}
    driver_options = ("image_size",)
    fixed_for_drivers: ClassVar = {"width": 64, "blocks": [3, 4, 6, 3]}


class TransformerFamily(ModelFamily):
    kind, settings_model = "transformer", settings.TransformerSettings
    warmups: ClassVar = {"train": 1, "infer": 1}
    driver_options = ("width", "layers")


class LstmFamily(ModelFamily):
    kind, settings_model = "lstm", settings.LstmSettings
    warmups: ClassVar = {"train": 2, "infer": 1}
    driver_options = ("hidden", "past")


_manifest = functools.cache(read_manifest)
