"""The `inference` family's answers to the core's questions."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from cellbench.suite import (
    BadInput,
    Cell,
    Config,
    Dataset,
    Demands,
    Json,
    Program,
    digest,
    install_command,
)
from cellbench.suites.inference.builds import TOOLS, Builds, tool_environments
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.serving import TURN_SECONDS, ServingFamily
from cellbench.suites.inference.settings import (
    FUNCTION,
    ONNX,
    InferenceSettings,
    Recipe,
)

_REVISION = 3  # raise it when a change to a runtime or the measuring would alter a number


class InferenceFamily(ServingFamily):
    settings: InferenceSettings
    settings_model = InferenceSettings
    backends = tuple(RUNTIMES)
    _builds: dict[str, Builds]

    def __init__(
        self, name: str, settings: InferenceSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._models = {recipe: self._read(Recipe, recipe) for recipe in settings.recipes}
        self.recipes, self.known_recipes = [*self._models], [*self._models]
        for recipe, (own, _) in self._models.items():
            if own.labels and not own.inputs:
                place = self.place("recipes", recipe)
                raise BadInput(f"{place}: labels need real inputs. Give inputs.")
        self._builds = {
            recipe: Builds(self, recipe, *model, self._extras())
            for recipe, model in self._models.items()
        }

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        runtime = RUNTIMES[self.entries[implementation].backend]
        if self._models[recipe][1].kind == ONNX and not runtime.reads_onnx:
            return "it cannot read an ONNX file"
        if self.device_kind == "cuda" and runtime.why_not_on_cuda:
            return f"{runtime.why_not_on_cuda}; set device: cpu"
        lack = self._lack_of_instructions(runtime.processor_flags, runtime.precision)
        return lack or super().why_unsupported(implementation, recipe)

    def environment(self, implementation: str) -> str:
        return RUNTIMES[self.entries[implementation].backend].environment

    def tool_environments(self) -> list[str]:
        return [name for model in self._models.values() for name in tool_environments(*model)]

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
            "settings": self._timing(),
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
            "seconds": self._window_seconds,
            "latency_ms": self.view["latency_ms"],
            "first_seed": self.seeds[0],
            "times_start": cell.batch == timed_batch,
            "labels": builds.labels,
            "timed_on": builds.timed_on,
        }
        return {**work["settings"], **work["recipe"], **self._built(cell), **own}

    def demands(self, cell: Cell) -> Demands:
        return Demands(
            ["wall_time", "throughput"], turn_seconds=TURN_SECONDS, seeds_read_alike=True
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

    def _save(self, row: Any, folder: Path, log: Path) -> None:
        from cellbench.suites.inference.saving import save  # late: it loads pandas

        builds, cell = self._builds[row.record.cell.recipe], row.record.cell
        tool = builds.tool(row.name, replace(self._bare_program(cell), module=f"{TOOLS}.saved"))
        save(folder, row, builds, self._built(cell), tool, log)
