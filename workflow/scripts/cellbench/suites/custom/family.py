"""The `custom` family's answers to the core's questions."""

import json
import re
from decimal import Decimal
from typing import Annotated, Any

from pydantic import Field

from cellbench.config.implementation import split_function
from cellbench.config.layers import Layers
from cellbench.config.settings import Count, Name
from cellbench.config.shared import Config
from cellbench.config.yaml_file import KeyPath
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.plan.family import Dataset
from cellbench.suites.searching import CAPACITY, SearchingFamily, SearchingSettings

_REVISION = 1  # raise it when a change to the measuring process would alter a number
_NO_DATA = "the functions' own data"
_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[+-]?\d{1,2})?")
_Seconds = Annotated[float, Field(ge=0, le=3600)]


class CustomSettings(SearchingSettings):
    recipes: dict[Name, str]
    params: dict[str, Any]
    warmup_steps: Annotated[int, Field(ge=0, le=10**5)]
    warmup_seconds: _Seconds
    steps: Annotated[Count, Field(le=10**5)]
    seconds: _Seconds


class CustomFamily(SearchingFamily):
    settings: CustomSettings
    settings_model = CustomSettings
    backends = ("python",)
    speed_metric = "wall_time"

    def __init__(
        self, name: str, settings: CustomSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._params = _typed(settings.params, ("custom", "params"), config.layers)
        self._functions = {recipe: self._function(recipe) for recipe in settings.recipes}
        self._set_recipes([*self._functions], [*self._functions])

    def cells(self) -> list[Cell]:
        if not self._functions:
            raise BadInput(
                f"{self.place('recipes')}: names no function. Add one, as in "
                'custom: {recipes: {encode: "bench/encode.py:build"}}.'
            )
        return super().cells()

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        plain = recipe.removeprefix(CAPACITY)
        return self._why_not_listed(implementation, [*self._functions], plain)

    def prepare(self) -> Dataset:
        return Dataset.without_files(_NO_DATA)

    def named_paths(self) -> dict[tuple[str, ...], object]:
        return {
            ("recipes", k): text.rpartition(":")[0] for k, text in self.settings.recipes.items()
        }

    def work(self, cell: Cell) -> Json:
        plan = self.settings.model_dump(
            include={"warmup_steps", "warmup_seconds", "steps", "seconds"}
        )
        name = cell.recipe.removeprefix(CAPACITY)
        recipe: Json = {"name": name, "function": self._functions[name][1], **plan}
        if cell.recipe.startswith(CAPACITY):
            recipe |= {"warmup_steps": 0, "warmup_seconds": 0, "steps": 2, "seconds": 0}
            recipe["memory_cap_mib"] = self._attempt_demands().memory_cap_mib
        settings = {"params": self._params, "threads": self._threads}
        return {"settings": settings, "recipe": recipe}

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        entry = self.entries[cell.implementation]
        return self.new_program(
            cell,
            "cellbench.suites.custom.measure",
            threads=self._threads,
            revision=_REVISION,
            source=self._source(cell),
            cores=self._cores if self.device_kind == "cpu" else None,
            follows_requirements=True,
            # What another environment has installed must not lose to the working folder's copy.
            near_last=bool(entry.python or entry.source),
        )

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work, is_chosen = self.work(cell), self.config.layers.is_set_by_user("custom", "seconds")
        return {
            **work["recipe"],
            **work["settings"],
            "source": self._source(cell),
            "device": self.device_kind,
            # By default a pair is shorter than a plain cell, since it needs more seeds.
            "seconds_in_a_pair": self.settings.seconds if is_chosen else 0,
            "exits_in_order": True,
        }

    def demands(self, cell: Cell) -> Demands:
        return (
            self._attempt_demands() if cell.recipe.startswith(CAPACITY) else Demands(["wall_time"])
        )

    def _source(self, cell: Cell) -> str:
        return self._functions[cell.recipe.removeprefix(CAPACITY)][0]

    def _function(self, recipe: str) -> tuple[str, str]:
        place = self.place("recipes", recipe)
        if recipe.startswith(CAPACITY):
            raise BadInput(f"{place}: names that start with {CAPACITY} are taken. Choose another.")
        if function := split_function(self.settings.recipes[recipe]):
            return function
        raise BadInput(f"{place}: write FILE.py:FUNCTION, as in bench/encode.py:build.")


def _typed(value: object, keys: KeyPath, layers: Layers) -> object:
    """A config's values are text. Those that read as JSON's numbers or truths become them."""
    if isinstance(value, dict):
        return {key: _typed(item, (*keys, key), layers) for key, item in value.items()}
    if isinstance(value, list):
        return [_typed(item, (*keys, at), layers) for at, item in enumerate(value)]
    if not (isinstance(value, str) and _JSON_SCALAR.fullmatch(value.lower())):
        return value
    typed = json.loads(value.lower())
    is_text = isinstance(typed, float) and layers.is_quoted(keys) and _loses_digits(value, typed)
    return value if is_text else typed


def _loses_digits(text: str, number: float) -> bool:
    """As the version "1.10" does."""
    written, kept = Decimal(text), Decimal(repr(number))
    return written != kept or int(written.as_tuple().exponent) < int(kept.as_tuple().exponent)
