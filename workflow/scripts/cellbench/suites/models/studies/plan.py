"""Which cells the studies mean, and what the process of each is told."""

import sys
from dataclasses import dataclass
from pathlib import Path

from cellbench.config.implementation import Implementation
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.spec import Json, digest
from cellbench.plan.family import Dataset
from cellbench.suites.models.engines.table import ENGINES
from cellbench.suites.models.settings import ModelSettings
from cellbench.suites.rounds import in_rounds

SMALL_BATCH = 2
_QUALITY_LIMIT_SECONDS = 24 * 3600
_LAUNCH_LIMIT_SECONDS = 180
_GAP_SECONDS = 0.2
_CONSTANT = "constant inputs"
# The small models' parameters, and the values in their output.
_SMALL = {
    "dense": (20_353, 2),
    "lstm": (73_857, 2),
    "cnn": (268_650, 20),
    "transformer": (33_792, 2_048),
}
_SCORES = {"dense": "accuracy", "cnn": "top1", "transformer": "bleu", "lstm": "rmse"}


@dataclass(frozen=True)
class StudyRecipe:
    study: str
    precision: str
    is_cold: bool = False


RECIPES = {
    name: recipe
    for p in ("fp32", "bf16")
    for name, recipe in {
        f"startup-{p}": StudyRecipe("startup", p),
        f"startup-{p}-cold": StudyRecipe("startup", p, is_cold=True),
        f"deployment-{p}": StudyRecipe("deployment", p),
        f"quality-{p}": StudyRecipe("quality", p),
    }.items()
}


class Studies:
    def __init__(
        self, family: str, kind: str, settings: ModelSettings, threads: int, device_kind: str
    ) -> None:
        self._family, self._kind, self._settings = family, kind, settings
        self._threads, self._device_kind = threads, device_kind
        self._tensors: dict[Path, Dataset] = {}

    def why_unsupported(self, row: Implementation, name: str) -> str | None:
        recipe, engine = RECIPES[name], ENGINES.get(row.backend)
        if recipe.precision == "bf16" and self._device_kind != "cuda":
            return "the studies have bf16 only on CUDA"
        if recipe.study != "quality" and engine and not engine.application:
            return engine.why_no_application
        if recipe.study == "deployment" and sys.platform != "linux":
            return "it needs Linux's loader to list the libraries"
        return None

    def cells(self, rows: list[tuple[str, str]]) -> list[Cell]:
        """Each round of launches is shuffled anew, and the engines that train take turns first."""

        def of(study: str) -> list[tuple[str, str]]:
            return [row for row in rows if RECIPES[row[1]].study == study]

        settings = self._settings
        cells = [
            Cell(self._family, *row, seed, SMALL_BATCH)
            for seed in settings.seeds
            for row in sorted(of("startup"), key=lambda row: digest([self._kind, seed, row]))
        ]
        cells += [Cell(self._family, *row, 0, SMALL_BATCH) for row in of("deployment")]
        return cells + [
            Cell(self._family, *row, seed, settings.quality_batch)
            for row, seed in in_rounds(of("quality"), settings.quality_seeds)
        ]

    def work(self, cell: Cell) -> Json:
        from cellbench.suites.models.architecture import LEARNING_RATES

        recipe, settings = RECIPES[cell.recipe], self._settings
        work: Json = {"study": recipe.study, "precision": recipe.precision}
        if recipe.study == "quality":
            rate = settings.quality_rate or LEARNING_RATES[self._kind]
            work |= {"epochs": settings.quality_epochs, "rate": rate}
            return {"settings": {**settings.model(), "threads": self._threads}, "recipe": work}
        if recipe.study == "startup":
            work |= {"launches": settings.launches, "cache": "cold" if recipe.is_cold else "reused"}
        return {
            "settings": {"model": f"small {self._kind}", "threads": self._threads},
            "recipe": work,
        }

    def demands(self, cell: Cell) -> Demands:
        study = RECIPES[cell.recipe].study
        if study == "quality":
            return Demands(
                [_SCORES[self._kind]], time_limit_seconds=_QUALITY_LIMIT_SECONDS, aside=study
            )
        metric = "startup_time" if study == "startup" else "deployment_size"
        seconds = (self._settings.launches + 2) * _LAUNCH_LIMIT_SECONDS
        return Demands([metric], time_limit_seconds=seconds, aside=study)

    def dataset(self, cell: Cell, dataset: Dataset, place: str) -> Dataset:
        if RECIPES[cell.recipe].study != "quality":
            return Dataset.without_files(_CONSTANT)
        if self._settings.quality_epochs is None:
            raise BadInput(f"{place}: the quality study needs its epochs fixed beforehand. Set it.")
        if dataset.manifest not in self._tensors:
            from cellbench.suites.models.studies.tensors import prepare_tensors

            self._tensors[dataset.manifest] = prepare_tensors(self._kind, self._settings, dataset)
        return self._tensors[dataset.manifest]

    def assignment(
        self, cell: Cell, data: Dataset, row: Implementation, binary: Path | None
    ) -> Json:
        parameters, output_values = _SMALL[self._kind]
        return {
            **self.work(cell)["recipe"],
            "kind": self._kind,
            "backend": row.backend,
            "binary": binary and str(binary),
            "device": self._device_kind,
            "threads": self._threads,
            "env": row.env,
            "manifest": str(data.manifest),
            "score": _SCORES[self._kind],
            "scorer_python": sys.executable,
            "small": {"parameters": parameters, "output_values": output_values},
            "gap_seconds": _GAP_SECONDS,
            "limit_seconds": _LAUNCH_LIMIT_SECONDS,
        }
