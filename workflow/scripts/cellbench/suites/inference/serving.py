"""What the families `inference` and `generation` answer alike."""

import functools
import os
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from cellbench.suite import (
    BadInput,
    Cell,
    Check,
    Config,
    Dataset,
    Family,
    Json,
    choose_cores,
    lack_of_cores,
    why_unwritable,
)
from cellbench.suites.inference.room import side_by_side
from cellbench.suites.inference.settings import ModelRecipe, ServingSettings, Source, read_source
from cellbench.suites.inference.workshop import Workshop

TURN_SECONDS = 0.12  # shorter ones slow a runtime, whose threads and caches must start again
_GPU_METER_SECONDS = 2
Kind = TypeVar("Kind", bound=ModelRecipe)


class ServingFamily(Family):
    settings: ServingSettings
    always_builds = True
    beaten_below = 0.85
    _builds: Mapping[str, Workshop]  # by model

    def __init__(
        self, name: str, settings: ServingSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self.view = {"latency_ms": settings.latency or 0, "max_loss": settings.max_loss}
        self._cores = choose_cores(settings.threads)
        self._threads = settings.threads or len(self._cores)
        self._window_seconds = max(settings.seconds, _GPU_METER_SECONDS * (device_kind == "cuda"))

    def cells(self) -> list[Cell]:
        if not self.settings.recipes:
            raise BadInput(
                f"{self.place('recipes')}: names no model. Add one, as in "
                f'{self.name}: {{recipes: {{mine: "path/to/model"}}}}.'
            )
        return super().cells()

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
            for recipe in self.recipes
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

        return conclude(analysis, self.recipes, self._saved_folders(), self._save)

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        return lack_of_cores(self._threads, self.place("threads")) if cells else []

    @abstractmethod
    def _built(self, cell: Cell, *, defers: bool = False) -> Json:
        """For its assignment. Its `error` is why it cannot run. Empty if it was deferred."""

    @abstractmethod
    def _save(self, row: Any, folder: Path, log: Path) -> None:
        """Fills the folder, and runs its script."""

    def _saved_folders(self) -> dict[str, Path]:
        """By recipe."""
        folder, models = self.settings.save, self.settings.recipes
        return {name: folder / name if len(models) > 1 else folder for name in models if folder}

    def _timing(self) -> Json:
        keys = {"warmup_seconds", "seconds", "steps", "tail_seconds"}
        return {**self.settings.model_dump(include=keys), "threads": self._threads}

    def _lack_of_instructions(self, flags: Sequence[str], precision: str) -> str | None:
        if flags and self.device_kind == "cpu" and processor_flags().isdisjoint(flags):
            return f"this processor has no instructions for {precision}"
        return None

    def _read(self, kind: type[Kind], name: str) -> tuple[Kind, Source]:
        written = self.settings.recipes[name]
        content = written if isinstance(written, dict) else {"model": written}
        recipe = self.parse(kind, content, "recipes", name)
        try:
            return recipe, read_source(recipe.model)
        except ValueError as error:
            raise BadInput(f"{self.place('recipes', name)}: {error}.") from None


def _need_empty(folder: Path, place: str) -> None:
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise BadInput(f"{place}: {folder} exists, and nothing is overwritten. Name a new folder.")
    if why := why_unwritable(folder.absolute()):
        raise BadInput(f"{place}: {why}. Name another folder.")


@functools.cache
def processor_flags() -> frozenset[str]:
    file = Path("/proc/cpuinfo")
    return frozenset(file.read_text().split() if file.exists() else ())
