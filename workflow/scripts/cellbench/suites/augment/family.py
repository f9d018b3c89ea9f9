"""The augmentation families' answers to the core's questions."""

import functools
import itertools
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from cellbench.config.shared import Config
from cellbench.core.cell import Cell, base_name
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import Program, RunSteps
from cellbench.core.spec import Json
from cellbench.plan.environments import conda_environment, find_prefix
from cellbench.plan.family import Dataset, Family
from cellbench.storage.extras import is_installed, need_extra
from cellbench.suites.augment import host
from cellbench.suites.augment.catalog import (
    builtin_recipes,
    more_recipes,
    user_recipes,
)
from cellbench.suites.augment.context import Context, sides_of
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.implementations import Loader
from cellbench.suites.augment.modalities import MODALITIES
from cellbench.suites.augment.settings import (
    AugmentSettings,
    MultichannelSettings,
    VideoSettings,
    VolumeSettings,
)
from cellbench.worker.window import window_biases


class AugmentFamily(Family):
    settings: AugmentSettings
    takes_files = True

    def __init__(
        self, name: str, settings: AugmentSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._kind = kind = base_name(name)
        self._modality = MODALITIES[kind]
        self.data_extras = [*dict.fromkeys(["rgb", kind])]
        if isinstance(settings.model_rate, str):
            self.measured_view = {"model_rate": f"training/step/{settings.model_rate}"}
        elif settings.model_rate:
            self.view = {"model_rate": settings.model_rate}
        for key in ("mean", "std"):
            if len(getattr(settings, key)) not in (1, settings.channel_count):
                raise BadInput(
                    f"{self.place(key)}: give one value, or one for each of the "
                    f"{settings.channel_count} channel(s)."
                )
        own = user_recipes(settings.recipes, lambda keys: self.place("recipes", *keys), kind)
        self._recipes = builtin_recipes(kind) | own | more_recipes(kind)
        self.known_recipes = list(self._recipes)
        self._loaders = {}
        for own_name, entry in self.entries.items():
            if (
                kind != "rgb"
                and getattr(entry, "decoder", None)
                and own_name in self.implementations
            ):
                place = config.layers.locate(("implementations", own_name, "decoder"))
                raise BadInput(
                    f"{place}: only rgb has a choice of decoders. Take it out of {kind}."
                )
            source, backend = entry.function or (None, entry.backend)
            self._loaders[own_name] = Loader(
                backend, source, entry.interpreter, entry.env, entry.trees, kind
            )
        named = [
            (index, name)
            for index, entry in enumerate(settings.recipes)
            for name in ([entry] if isinstance(entry, str) else entry)
        ]
        self.recipes = self.choose(
            "recipes", named, self.known_recipes, [*builtin_recipes(kind), *own]
        )

    def cells(self) -> list[Cell]:
        axes = (self.implementations, self.recipes, self.settings.seeds, self.settings.batch)
        self._limit_size(math.prod(map(len, axes)))
        return [
            Cell(self.name, implementation, recipe, seed, batch)
            for implementation, recipe in itertools.product(self.implementations, self.recipes)
            if not self.why_unsupported(implementation, recipe)
            for seed, batch in itertools.product(self.settings.seeds, self.settings.batch)
        ]

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        if reason := self._why_not_listed(implementation, self.known_recipes, recipe):
            return reason
        return self._loaders[implementation].why_unsupported(
            self._recipes[recipe], self.device_kind
        )

    def prepare(self) -> Dataset:
        self._need_data_extras()
        # Imported late: listing cells and replotting need no image library.
        from cellbench.suites.augment.data.prepare import prepare_files

        if missing := self._modality.missing_parts():
            raise BadInput(
                f"the family {self._kind} is not runnable: it lacks {', '.join(missing)}."
            )
        return prepare_files(self._kind, self.settings, self.config.shared, self.place)

    def _need_data_extras(self) -> None:
        for module in ("skimage", "simplejpeg", *self._modality.readers):
            need_extra(self._kind, module, f"the family {self._kind}", *self.data_extras)

    def work(self, cell: Cell) -> Json:
        stages = self._recipes[cell.recipe].stages
        return {
            "settings": self._settings_of(cell.implementation).work() | self.settings.of_the_data(),
            "recipe": [{"name": s.name, "params": s.params, "p": s.p} for s in stages],
        }

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        return self._loaders[cell.implementation].program(
            kinds_of(dataset.manifest) if dataset else ()
        )

    def environment(self, implementation: str) -> str:
        return self._loaders[implementation].extra

    def named_paths(self) -> dict[tuple[str, ...], object]:
        return {("data",): self.settings.data}

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        row = self._loaders[cell.implementation]
        return {
            "backend": row.backend_json(),
            "context": asdict(self._context(cell, dataset)),
            "manifest": str(dataset.manifest),
            "notes": [*self.warnings(), *row.describe_decoding(kinds_of(dataset.manifest))],
        }

    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[RowName, Finding]:
        from cellbench.suites.augment.preflight.run import preflight_rows

        contexts = {cell.row: self._context(cell, dataset) for cell in cells}
        files, references = read_manifest(dataset.manifest).files, self._references()
        return preflight_rows(contexts, self._loaders, references, files, run_steps)

    def demands(self, cell: Cell) -> Demands:
        metrics = ["throughput", *(["peak_gpu_memory"] if self.device_kind == "cuda" else [])]
        return Demands(
            metrics, takes_turns=False, cluster_job=cell.implementation, seeds_read_alike=True
        )

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        queues = (
            host.queue_bytes(
                self._context(cell, dataset), self._loaders[cell.implementation].library
            )
            for cell in cells
        )
        problems = host.lack_of_shared_memory(self.name, max(queues, default=0))
        if self.config.shared.accept == "valid" and cells:
            problems += [
                f"{self.name}: {crowding}. Lower workers, or set accept: diagnostic."
                for crowding in host.crowding(self.settings.workers)
            ]
        return problems

    def warnings(self) -> list[str]:
        settings = self.settings
        biases = window_biases(settings.window(), settings.workers, settings.prefetch)
        return biases + host.crowding(settings.workers)

    def _settings_of(self, implementation: str) -> AugmentSettings:
        return self.settings

    def _references(self) -> list[str]:
        """Those of the same_work gate that can run here."""

        def is_ready(name: str) -> bool:
            if environment := conda_environment(self, name):
                return bool(find_prefix(environment))
            return all(map(is_installed, ("torch", *self._modality.libraries[name].imports)))

        return list(filter(is_ready, self._modality.references))

    def _context(self, cell: Cell, dataset: Dataset | None) -> Context:
        kinds = kinds_of(dataset.manifest) if dataset else Counter()
        return Context(
            self._recipes[cell.recipe],
            cell.seed,
            cell.batch,
            self.device_kind,
            family=self._kind,
            kinds=[kind for kind, _ in kinds.most_common()],
            **self._settings_of(cell.implementation).work() | sides_of(self.settings.size),
            **self.settings.of_the_data(),
        )


class MultichannelFamily(AugmentFamily):
    settings_model, backends = MultichannelSettings, tuple(MODALITIES["9ch"].libraries)


class VideoFamily(AugmentFamily):
    settings_model, backends = VideoSettings, tuple(MODALITIES["video"].libraries)


class VolumeFamily(AugmentFamily):
    settings_model, backends = VolumeSettings, tuple(MODALITIES["volume"].libraries)


@functools.cache
def kinds_of(manifest: Path) -> Counter[str]:
    return Counter(file.kind for file in read_manifest(manifest).files)
