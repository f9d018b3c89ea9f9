"""The `generation` family's answers to the core's questions. A recipe is a model at one length."""

import re
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from cellbench.suite import (
    BadInput,
    Cell,
    CellFailed,
    Config,
    Dataset,
    Demands,
    Implementation,
    Json,
    Program,
    available_mib,
    install_command,
)
from cellbench.suites.inference.generation.builds import TOOLS, GenerationBuilds, Weights
from cellbench.suites.inference.generation.engine_table import (
    ENGINES,
    GGUF_FILE,
    LLAMA_CPP,
    QUANTISED,
    ROWS,
    TRANSFORMERS,
    Traits,
)
from cellbench.suites.inference.generation.gate import as_gate
from cellbench.suites.inference.serving import TURN_SECONDS, ServingFamily
from cellbench.suites.inference.settings import FOLDER, GGUF, GenerationRecipe, GenerationSettings

_REVISION = 1  # raise it when a change to an engine or the measuring would alter a number
_UNQUANTISED_BITS = 16


class GenerationFamily(ServingFamily):
    settings: GenerationSettings
    settings_model = GenerationSettings
    backends, bare_backends = tuple(ROWS), (GGUF_FILE,)
    _builds: dict[str, GenerationBuilds]

    def __init__(
        self, name: str, settings: GenerationSettings, config: Config, device_kind: str
    ) -> None:
        rows = (ENGINES.get(one.lower(), [one]) for one in settings.implementations)
        listed = {"implementations": tuple(name for own in rows for name in own)}
        super().__init__(name, settings.model_copy(update=listed), config, device_kind)
        self._models = {model: self._read(GenerationRecipe, model) for model in settings.recipes}
        self._lengths = {
            f"{model}_prompt{tokens}": (model, tokens)
            for model in self._models
            for tokens in settings.prompt_tokens
        }
        self.recipes, self.known_recipes = [*self._lengths], [*self._lengths]
        if all(source.kind == GGUF for _, source in self._models.values()):
            others = [n for n in self.implementations if self._traits(n).engine != LLAMA_CPP.engine]
            if others and config.layers.is_set_by_user(name.partition("@")[0], "implementations"):
                place = self.place("implementations")
                raise BadInput(f"{place}: {others[0]} cannot read a GGUF file. Leave it out.")
            self.implementations = []
        self._files = {model: self._add_files(model) for model in self._models}
        self._builds = {
            model: GenerationBuilds(self, model, own, self.tool_environments(), self._threads)
            for model, own in self._models.items()
        }

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        traits, model = self._traits(implementation), self._lengths[recipe][0]
        if self.entries[implementation].backend == GGUF_FILE:
            return None if implementation in self._files[model] else "it is another model's file"
        if self._models[model][1].kind != FOLDER:
            return "it needs the original weights"
        if self.device_kind == "cuda" and traits.why_not_on_cuda:
            return f"{traits.why_not_on_cuda}; set device: cpu"
        lack = self._lack_of_instructions(traits.processor_flags, traits.precision)
        return lack or super().why_unsupported(implementation, recipe)

    def environment(self, implementation: str) -> str:
        return self._traits(implementation).environment

    def tool_environments(self) -> list[str]:
        has_folder = any(source.kind == FOLDER for _, source in self._models.values())
        able = (
            self.environment(name)
            for name in self.implementations
            if not all(self.why_unsupported(name, recipe) for recipe in self.recipes)
        )
        return [*dict.fromkeys([*[TRANSFORMERS.environment] * has_folder, *able])]

    def named_paths(self) -> dict[tuple[str, ...], object]:
        paths: dict[tuple[str, ...], object] = {}
        for model, (recipe, source) in self._models.items():
            paths["recipes", model] = None if source.repository else source.path
            paths["recipes", model, "prompts"] = recipe.prompts
            own = (name for name in recipe.gguf if not name.lower().startswith("hf:"))
            paths |= {("recipes", model, "gguf", name): name for name in own}
        return paths

    def work(self, cell: Cell) -> Json:
        model, tokens = self._lengths[cell.recipe]
        return {
            "settings": {**self._timing(), "new_tokens": self.settings.new_tokens},
            "recipe": {"name": cell.recipe, "model": model, "prompt_tokens": tokens},
        }

    def artifact(self, recipe: str) -> Json:
        builds = self._builds[self._lengths[recipe][0]]
        prompts = builds.prompts["digest"]
        builds.check(max(self.settings.prompt_tokens) + self.settings.new_tokens)
        return {"weights": builds.original.digest, "prompts": prompts}

    def build_together(self, implementations: list[str], *, defers: bool) -> list[str]:
        for recipe, (model, _) in self._lengths.items():
            self.artifact(recipe)
            for name in (n for n in implementations if not self.why_unsupported(n, recipe)):
                cell = Cell(self.name, name, recipe, 0, 1)
                _ = self._builds[model].tool(name, self.program(cell, None)).identity
            _ = self._builds[model].reference  # so that a fault in it is told once
        return super().build_together(implementations, defers=defers)

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        model = self._lengths[cell.recipe][0]
        if file := self._files[model].get(cell.implementation):
            variant: Json = {"file": self._builds[model].given(file).digest}
        else:
            variant = {"converted_by": self._builds[model].converter(self._traits(cell.row[0]))}
        return replace(self._bare_program(cell), variant=variant)

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work = self.work(cell)
        own = {**self._built(cell), "seconds": self._window_seconds}
        return {**work["settings"], **work["recipe"], **own}

    def demands(self, cell: Cell) -> Demands:
        metrics = ["throughput", "first_token_time", "token_time"]
        return Demands(
            metrics, turn_seconds=TURN_SECONDS, seeds_read_alike=True, works_in_silence=True
        )

    def memory_need_mib(self, cell: Cell) -> float:
        return float(self._built(cell).get("need_mib", 0))

    def _built(self, cell: Cell, *, defers: bool = False) -> Json:
        (model, tokens), traits = self._lengths[cell.recipe], self._traits(cell.implementation)
        builds, step = self._builds[model], "its engine's converter fails"
        try:
            weights = self._weights(cell)
            step = "it cannot run the model"
            found = builds.compared(cell.implementation, self._bare_program(cell), traits, weights)
        except CellFailed as fault:
            instead = ", or give a GGUF file of the model" * (traits.engine == LLAMA_CPP.engine)
            return {"error": f"{step}: {fault}. Leave the row out{instead}"}
        is_reference = not builds.has_folder and weights.digest == builds.original.digest
        is_quantised = not (traits.precision or is_reference or weights.bits >= _UNQUANTISED_BITS)
        lossy_by = QUANTISED if is_quantised else traits.lossy_by
        context = tokens + self.settings.new_tokens
        cache_bytes = cell.batch * context * weights.facts["cached_numbers"] * traits.cache_bytes
        if (need_mib := found["peak_mib"] + cache_bytes / 2**20) > available_mib():
            error = f"with its cache it needs about {need_mib / 1024:,.1f} GiB, which are not free"
            return {"error": f"{error}; ask for a smaller batch, or fewer tokens"}
        return {
            "module": traits.module,
            "setup": builds.setup(traits, weights, self.device_kind),
            "reference": builds.reference.folder,
            "gate": as_gate(found, self._reference_name(model), is_lossy=bool(lossy_by)),
            "lossy_by": lossy_by,
            "notes": [f"{cell.implementation} is {weights.path}"] * (not traits.precision),
            "judged_on": builds.prompts["words"],
            "usage": traits.usage,
            "size_bytes": weights.size_bytes,
            "bits": weights.bits,
            "most_tokens": builds.original.facts["context_tokens"],
            "need_mib": need_mib,
        }

    def _saved_folders(self) -> dict[str, Path]:
        longest = max(self.settings.prompt_tokens)
        return {f"{model}_prompt{longest}": one for model, one in super()._saved_folders().items()}

    def _save(self, row: Any, folder: Path, log: Path) -> None:
        from cellbench.suites.inference.generation.saving import save  # late: it loads pandas

        model, cell = self._lengths[row.record.cell.recipe][0], row.record.cell
        tool = self._builds[model].tool(row.name, replace(self._bare_program(cell), module=TOOLS))
        if error := (built := self._built(cell)).get("error"):
            raise CellFailed(error)
        save(folder, row, self._models[model][0], built, tool, log)

    def _reference_name(self, model: str) -> str:
        builds, files = self._builds[model], self._files[model].items()
        own = (name for name, file in files if builds.given(file) is builds.original)
        return next(own, builds.reference_name)

    def _weights(self, cell: Cell) -> Weights:
        model = self._lengths[cell.recipe][0]
        if file := self._files[model].get(cell.implementation):
            return self._builds[model].given(file)
        return self._builds[model].converted(self._traits(cell.implementation))

    def _traits(self, implementation: str) -> Traits:
        return ROWS[self.entries[implementation].backend]

    def _bare_program(self, cell: Cell) -> Program:
        entry, traits = self.entries[cell.implementation], self._traits(cell.implementation)
        extras = [traits.environment] if entry.python else self.tool_environments()
        return self.new_program(
            cell,
            "cellbench.suites.inference.generation.measure",
            threads=self._threads,
            revision=_REVISION,
            imports=["numpy", *traits.imports],
            install_command=install_command(entry.interpreter, *extras),
            cores=self._cores if self.device_kind == "cpu" else None,
        )

    def _add_files(self, model: str) -> dict[str, str]:
        """Each GGUF file becomes an implementation, which is named after it."""
        recipe, source = self._models[model]
        if source.kind not in (FOLDER, GGUF):
            place = self.place("recipes", model)
            raise BadInput(
                f"{place}: name a Transformers model or a GGUF file, not {recipe.model}."
            )
        found: dict[str, str] = {}
        for file in dict.fromkeys((recipe.model,) * (source.kind == GGUF) + recipe.gguf):
            stem = re.sub(r"(?i)\.gguf(@.*)?$", "", PurePath(file).name)
            stem = re.sub(r"[^A-Za-z0-9_-]+", "_", stem)[-60:].strip("_-") or "model"
            taken = {*map(str.lower, [*found, *self.config.implementations])}
            names = (f"{stem}{f'_{at + 1}' * bool(at)}.gguf" for at in range(len(taken) + 1))
            found[name := next(one for one in names if one.lower() not in taken)] = file
            self.entries[name] = Implementation(backend=GGUF_FILE)
        self.implementations = [*dict.fromkeys([*found, *self.implementations])]
        return found
