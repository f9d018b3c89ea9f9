"""The `inference` family's answers to the core's questions."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cellbench.suite import (
    BadInput,
    Cell,
    Check,
    Config,
    Dataset,
    Demands,
    Family,
    Json,
    Program,
    choose_cores,
    digest,
    install_command,
    lack_of_cores,
)
from cellbench.suites.inference.builds import Builds, side_by_side, tool_environments
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.settings import (
    FUNCTION,
    ONNX,
    InferenceSettings,
    Recipe,
    Source,
    read_source,
)

_REVISION = 3  # raise it when a change to a runtime or the measuring would alter a number
_TIMING = {"warmup_seconds", "seconds", "steps", "tail_seconds"}
_GPU_METER_SECONDS = 2
_TURN_SECONDS = 0.12  # shorter ones slow a runtime, whose threads and caches must start again


class InferenceFamily(Family):
    settings: InferenceSettings
    settings_model = InferenceSettings
    backends = tuple(RUNTIMES)
    always_builds = True
    beaten_below = 0.85

    def __init__(
        self, name: str, settings: InferenceSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._models = {recipe: self._read(recipe) for recipe in settings.recipes}
        self.recipes, self.known_recipes = [*self._models], [*self._models]
        self.view = {"latency_ms": settings.latency or 0, "max_loss": settings.max_loss}
        self._cores = choose_cores(settings.threads)
        self._threads = settings.threads or len(self._cores)
        self._builds = {
            recipe: Builds(self, recipe, *model, self._extras())
            for recipe, model in self._models.items()
        }

    def cells(self) -> list[Cell]:
        if not self._models:
            raise BadInput(
                f"{self.place('recipes')}: names no model. Add one, as in "
                'inference: {recipes: {mine: "model.py:build"}}.'
            )
        return super().cells()

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        runtime = RUNTIMES[self.entries[implementation].backend]
        if self._models[recipe][1].kind == ONNX and not runtime.reads_onnx:
            return "it cannot read an ONNX file"
        if self.device_kind == "cuda" and runtime.why_not_on_cuda:
            return f"{runtime.why_not_on_cuda}; set device: cpu"
        needed = runtime.processor_flags if self.device_kind == "cpu" else ()
        if needed and processor_flags().isdisjoint(needed):
            return f"this processor has no instructions for {runtime.precision}"
        return super().why_unsupported(implementation, recipe)

    def refresh(self) -> None:
        if self.settings.save:
            _need_empty(self.settings.save, self.place("save"))
        for builds in self._builds.values():
            builds.find(refreshes=True)

    def prepare(self) -> Dataset:
        return Dataset.without_files("each model's own inputs")

    def build_together(self, implementations: list[str], *, defers: bool) -> list[str]:
        cells = [
            Cell(self.name, name, recipe, 0, batch)
            for name in implementations
            for recipe in self._builds
            for batch in self.batches
            if not self.why_unsupported(name, recipe)
        ]
        for cell in cells:  # what all builds share comes first, and so does any fault in it
            self.artifact(cell.recipe)
            self.program(cell, None)
        jobs: list[Callable[[], Json]] = [
            functools.partial(self._built, cell, defers=defers) for cell in cells
        ]
        found = zip(cells, side_by_side(jobs), strict=True)
        return [*dict.fromkeys(cell.implementation for cell, built in found if not built)]

    def conclude(self, analysis: Any) -> list[Check]:
        from cellbench.suites.inference.conclusion import conclude  # late: it loads pandas

        return conclude(analysis, self.settings.save, self._builds, self._bare_program, self._built)

    def environment(self, implementation: str) -> str:
        return RUNTIMES[self.entries[implementation].backend].environment

    def tool_environments(self) -> list[str]:
        return [name for model in self._models.values() for name in tool_environments(*model)]

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        return lack_of_cores(self._threads, self.place("threads")) if cells else []

    def named_paths(self) -> dict[tuple[str, ...], object]:
        paths: dict[tuple[str, ...], object] = {}
        for name, (recipe, source) in self._models.items():
            paths["recipes", name] = None if source.repository else source.path
            paths["recipes", name, "inputs"] = recipe.inputs
            paths["recipes", name, "labels"] = recipe.labels
        return paths

    def work(self, cell: Cell) -> Json:
        recipe = self._models[cell.recipe][0]
        return {
            "settings": {**self.settings.model_dump(include=_TIMING), "threads": self._threads},
            "recipe": {
                "name": cell.recipe,
                **recipe.model_dump(
                    include={"sequence_length", "image_size", "outputs", "tolerance"}
                ),
                "has_real_inputs": bool(recipe.inputs),
            },
        }

    def artifact(self, recipe: str) -> Json:
        builds = self._builds[recipe]
        return builds.artifact | ({"labels": digest(builds.labels)} if builds.labels else {})

    def input_shapes(self, recipe: str) -> Json:
        return dict(self._builds[recipe].capture.result["inputs"])

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        program = self._bare_program(cell)
        if RUNTIMES[program.backend].reads_onnx and (by := self._builds[cell.recipe].exporter):
            return replace(program, variant={"exported_by": by})
        return program

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work, builds = self.work(cell), self._builds[cell.recipe]
        timed_batch = builds.capture.result["fixed_batch"] or self.batches[0]
        own = {
            "backend": self.entries[cell.implementation].backend,
            "seconds": max(
                self.settings.seconds, _GPU_METER_SECONDS * (self.device_kind == "cuda")
            ),
            "latency_ms": self.view["latency_ms"],
            "first_seed": self.seeds[0],
            "times_start": cell.batch == timed_batch,
            "labels": builds.labels,
            "timed_on": builds.timed_on,
        }
        return {**work["settings"], **work["recipe"], **self._built(cell), **own}

    def demands(self, cell: Cell) -> Demands:
        return Demands(
            ["wall_time", "throughput"], turn_seconds=_TURN_SECONDS, seeds_read_alike=True
        )

    def _built(self, cell: Cell, *, defers: bool = False) -> Json:
        setup = {"device": self.device_kind, "threads": self._threads, "batch": cell.batch}
        program = self._bare_program(cell)
        return self._builds[cell.recipe].assignment(program, cell.implementation, setup, defers)

    def _bare_program(self, cell: Cell) -> Program:
        entry, source = self.entries[cell.implementation], self._models[cell.recipe][1]
        runtime = RUNTIMES[entry.backend]
        loaders = [] if runtime.reads_onnx else self._builds[cell.recipe].libraries
        extras = [runtime.environment] if entry.python else self._extras()
        return self.new_program(
            cell,
            "cellbench.suites.inference.measure",
            threads=self._threads,
            revision=_REVISION,
            imports=["numpy", *runtime.imports, *loaders],
            source=source.path if source.kind == FUNCTION and not runtime.reads_onnx else None,
            install_command=install_command(entry.interpreter, *extras),
            cores=self._cores if self.device_kind == "cpu" else None,
        )

    def _extras(self) -> list[str]:
        able = (
            name
            for name in self.implementations
            if not all(self.why_unsupported(name, recipe) for recipe in self.recipes)
        )
        return [*self.tool_environments(), *map(self.environment, able)]

    def _read(self, name: str) -> tuple[Recipe, Source]:
        written = self.settings.recipes[name]
        content = written if isinstance(written, dict) else {"model": written}
        recipe = self.parse(Recipe, content, "recipes", name)
        if recipe.labels and not recipe.inputs:
            raise BadInput(f"{self.place('recipes', name)}: labels need real inputs. Give inputs.")
        try:
            return recipe, read_source(recipe.model)
        except ValueError as error:
            raise BadInput(f"{self.place('recipes', name)}: {error}.") from None


def _need_empty(folder: Path, place: str) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{place}: {folder} exists, and nothing is overwritten. Name a new folder.")
    nearest = next(one for one in (folder, *folder.absolute().parents) if one.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise BadInput(f"{place}: {nearest} is no folder that can be written. Name another.")


@functools.cache
def processor_flags() -> frozenset[str]:
    file = Path("/proc/cpuinfo")
    return frozenset(file.read_text().split() if file.exists() else ())
