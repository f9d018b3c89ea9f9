"""The `custom` family's answers to the core's questions."""

import json
import re
from typing import Annotated, Any

from pydantic import Field

from cellbench.core.cell import Cell
from cellbench.core.config import Config
from cellbench.core.demands import Demands
from cellbench.core.environments import USERS_ENVIRONMENT
from cellbench.core.errors import BadInput
from cellbench.core.family import Dataset
from cellbench.core.implementation import Implementation, split_function
from cellbench.core.program import Program
from cellbench.core.settings import Count, Name
from cellbench.core.spec import Json
from cellbench.suites.searching import CAPACITY, SearchingFamily, SearchingSettings

_REVISION = 1  # raise it when a change to the measuring process would alter a number
_NO_DATA = "the functions' own data"
_Seconds = Annotated[float, Field(ge=0, le=3600)]


class CustomSettings(SearchingSettings):
    recipes: dict[Name, str]
    params: dict[str, Any]
    warmup_steps: Annotated[int, Field(ge=0, le=10**5)]
    warmup_seconds: _Seconds
    steps: Annotated[Count, Field(le=10**5)]
    seconds: _Seconds


class CustomFamily(SearchingFamily):
    suite = "custom"
    settings_model = CustomSettings
    backends = ("python",)
    has_preflight = False
    speed_metric = "wall_time"
    watched_metrics = ("throughput",)  # a mean, which shows the rare slow step

    def __init__(
        self, name: str, settings: CustomSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._settings = settings
        self._functions = {recipe: self._function(recipe) for recipe in settings.recipes}
        self._set_recipes([*self._functions], [*self._functions])
        self._rows = {"python": Implementation(backend="python")} | self._own_implementations(
            ["python"]
        )
        self._set_implementations(self._rows, settings.implementations)

    def cells(self) -> list[Cell]:
        self._need_functions()
        return super().cells()

    def timed_benchmarks(self) -> list[tuple[str, int]]:
        self._need_functions()
        return super().timed_benchmarks()

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        plain = recipe.removeprefix(CAPACITY)
        return self._why_not_listed(implementation, [*self._functions], plain)

    def prepare(self) -> Dataset:
        return Dataset.without_files(_NO_DATA)

    def source(self, recipe: str) -> str:
        return self._functions[recipe.removeprefix(CAPACITY)][0]

    def work(self, cell: Cell) -> Json:
        plan = self._settings.model_dump(
            include={"warmup_steps", "warmup_seconds", "steps", "seconds"}
        )
        name = cell.recipe.removeprefix(CAPACITY)
        recipe: Json = {"name": name, "function": self._functions[name][1], **plan}
        if cell.recipe.startswith(CAPACITY):
            recipe |= {"warmup_steps": 0, "warmup_seconds": 0, "steps": 2, "seconds": 0}
            recipe["memory_cap_mib"] = self._attempt_demands().memory_cap_mib
        settings = {"params": _typed(self._settings.params), "threads": self._threads}
        return {"settings": settings, "recipe": recipe}

    def program(self, implementation: str, dataset: Dataset | None) -> Program:
        row = self._rows[implementation]
        return Program(
            python=row.interpreter,
            module="cellbench.suites.custom.measure",
            env=row.env,
            threads=self._threads,
            backend="python",
            revision=_REVISION,
            imports=[],
            source=None,
            install_command="",
            cores=self._cores if self.device_kind == "cpu" else None,
            follows_requirements=True,
            trees=row.trees,
            # What another environment has installed must not lose to the working folder's copy.
            near_last=bool(row.python or row.source),
        )

    def conda_environment(self, implementation: str) -> str | None:
        is_ours = self.config.arguments.uses_conda and not self._rows[implementation].python
        return USERS_ENVIRONMENT if is_ours else None

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work = self.work(cell)
        return {
            **work["recipe"],
            **work["settings"],
            "source": self.source(cell.recipe),
            "device": self.device_kind,
        }

    def demands(self, cell: Cell) -> Demands:
        return (
            self._attempt_demands() if cell.recipe.startswith(CAPACITY) else Demands(["wall_time"])
        )

    def _function(self, recipe: str) -> tuple[str, str]:
        place = self._place("recipes", recipe)
        if recipe.startswith(CAPACITY):
            raise BadInput(f"{place}: names that start with {CAPACITY} are taken. Choose another.")
        if function := split_function(self._settings.recipes[recipe]):
            return function
        raise BadInput(f"{place}: write FILE.py:FUNCTION, as in bench/encode.py:build.")

    def _need_functions(self) -> None:
        if not self._functions:
            raise BadInput(
                f"{self._place('recipes')}: names no function. Add one, as in "
                'custom: {recipes: {encode: "bench/encode.py:build"}}.'
            )


def _typed(value: object) -> object:
    """A config's values are text. Those that read as JSON's numbers or truths become them."""
    if isinstance(value, dict):
        return {key: _typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_typed, value))
    if isinstance(value, str) and re.fullmatch(
        r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[+-]?\d{1,2})?", value.lower()
    ):
        return json.loads(value.lower())
    return value
