"""What a suite must answer for each of its families. Everything else is written once."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from cellbench.config.implementation import Implementation
from cellbench.config.settings import Model, Settings, match_name, parse_settings
from cellbench.config.shared import Config
from cellbench.core.cell import Cell, base_name
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.program import Program
from cellbench.core.spec import Json, digest
from cellbench.core.verdict import Check

MAX_CELLS = 100_000
USERS_ENVIRONMENT = "cellbench"  # for code whose needs are not known
STAND_IN = "stand-in"  # in the description of generated data that takes a data set's place


@dataclass(frozen=True)
class Dataset:
    """Prepared data. Only its digest is part of a cell's spec."""

    digest: str
    description: str
    manifest: Path
    left_out: dict[str, str]  # file → why
    excluded: dict[str, str] = field(default_factory=dict)  # implementation → why it cannot read it

    @classmethod
    def without_files(cls, description: str) -> "Dataset":
        return cls(digest(description), description, Path(), {})


class Family(ABC):
    """A section of the config, and its cells. Only `work` and `program` must be written."""

    settings_model: ClassVar[type[Settings]]  # with at least `implementations` and `seeds`
    backends: ClassVar[tuple[str, ...]]  # each is also an implementation of that name
    bare_backends: ClassVar[tuple[str, ...]] = ()  # but for these, which need an entry
    recipe_names: ClassVar[tuple[str, ...]] = ()  # if they are fixed
    takes_files: ClassVar[bool] = False  # whether a backend may also be FILE.py:FUNCTION
    speed_metric: ClassVar[str] = "throughput"
    has_rivals = True  # whether its implementations do one job, and are ranked
    always_builds: ClassVar[bool] = False  # or else only a conda file or a CMake source is built
    # With one, seeds are added only to the rows that are not clearly slower, and to a lone row.
    beaten_below: ClassVar[float] = 0

    recipes: list[str]  # those that the config asks for, in order
    known_recipes: list[str]  # those that a path may ask for

    def __init__(self, name: str, settings: Any, config: Config, device_kind: str) -> None:
        self.name, self.settings, self.config = name, settings, config
        self.device_kind = device_kind
        self.config_problems: list[str] = []  # those that leave the rest of the matrix usable
        self.contest = name  # the rows of families with one such name do the same work
        self.excluded: dict[str, str] = {}  # as its data set says, once that is prepared
        self.data_extras: list[str] = []  # those that prepare its files
        self.view: dict[str, float] = {}  # settings that change only how its results are shown
        # Those of the view that another family measures: key → FAMILY/IMPLEMENTATION/RECIPE.
        self.measured_view: dict[str, str] = {}
        self.gate_limits: dict[str, float] = {}  # of the gates across cells, by name
        self.seeds: Sequence[int] = settings.seeds
        self.batches: Sequence[int] = getattr(settings, "batch", [1])
        self.entries = self._entries()
        self.implementations = self.choose(
            "implementations", enumerate(settings.implementations), [*self.entries]
        )
        if self.recipe_names:
            self.known_recipes = [*self.recipe_names]
            self.recipes = self.choose("recipes", enumerate(settings.recipes), self.known_recipes)

    @abstractmethod
    def work(self, cell: Cell) -> Json:
        """The `settings` and `recipe` of the cell's spec."""

    @abstractmethod
    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        """It may depend on the cell's row, but not on its seed or batch."""

    def cells(self) -> list[Cell]:
        """The supported cells that the config means, in the order in which they are measured.

        Seed by seed, so that a slow spell of the machine does not fall on one row.
        """
        axes = (self.seeds, self.recipes, self.implementations, self.batches)
        self._limit_size(math.prod(map(len, axes)))
        return [
            Cell(self.name, implementation, recipe, seed, batch)
            for seed, recipe, implementation, batch in itertools.product(*axes)
            if not self.why_unsupported(implementation, recipe)
        ]

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        """By default only a user's own list of `recipes` limits an implementation."""
        return self._why_not_listed(implementation, self.known_recipes, recipe)

    def judge_unpaired(self, baseline: str, candidate: str, recipe: str) -> str:
        """The outcome of a benchmark that a side of a pair does not support."""
        if not self.why_unsupported(candidate, recipe):
            return "new"
        return "not run" if self.why_unsupported(baseline, recipe) else "unconfirmed"

    def title(self, recipe: str) -> str:
        """The name that its author gave it, which may not be fit for a folder."""
        return recipe

    def pair_remarks(self, baseline: str, candidate: str) -> list[Check]:
        """What a verdict says of a pair, beside what its cells tell."""
        return []

    def admit(self, implementation: str) -> None:
        """May add an entry for a name that is made up on demand, as a search's are."""
        return

    def prepare(self) -> Dataset:
        """Make the data ready in the cache. Quick when it is there already."""
        return Dataset.without_files("inputs generated from the seed")

    def dataset_of(self, cell: Cell, dataset: Dataset) -> Dataset:
        """What this cell reads, where that is not the family's data as it stands."""
        return dataset

    def artifact(self, recipe: str) -> Json | None:
        """Identifies the code that a recipe brings with it, which is part of the subject."""
        return None

    def input_shapes(self, recipe: str) -> Json | None:
        """The `inputs` of the cell's work, where only the artifact itself can tell them."""
        return None

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        """What the measuring process is told, beside the cell's `seed` and `batch`."""
        return {**self.work(cell), "backend": self.entries[cell.implementation].backend}

    def demands(self, cell: Cell) -> Demands:
        return Demands([self.speed_metric])

    def memory_need_mib(self, cell: Cell) -> float:
        """If it is known once the cell is built. Only rows whose needs fit together take turns."""
        return 0

    def judged_metric(self, recipe: str) -> str | None:
        """What a pair's one tolerance limits. With none, every metric is only watched."""
        return self.speed_metric

    def watched_metrics(self, recipe: str) -> list[str]:
        """Beside its speed and its peak memory."""
        return []

    def environment(self, implementation: str) -> str:
        """The name of its conda file, and of the extra that brings its libraries."""
        return USERS_ENVIRONMENT

    def tool_environments(self) -> list[str]:
        """The conda files of its tools, beside those of its implementations."""
        return []

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        """Why this machine cannot measure these cells."""
        return []

    def warnings(self) -> list[str]:
        """Settings that are allowed, but would mislead."""
        return []

    def named_paths(self) -> dict[tuple[str, ...], object]:
        """The files that its section names, by their keys. Another machine needs them too."""
        return {}

    def new_program(self, cell: Cell, module: str, **fields: Any) -> Program:
        """With the Python, the variables and the source that the user gave its implementation."""
        entry = self.entries[cell.implementation]
        own: Json = {"backend": entry.backend, "trees": entry.trees} | fields
        return Program(entry.interpreter, module, entry.env, **own)

    def _entries(self) -> dict[str, Implementation]:
        """The built-in implementations, then those of the user's whose backend this family has."""
        built_in = [name for name in self.backends if name not in self.bare_backends]
        own = {
            name: entry
            for name, entry in self.config.implementations.items()
            if entry.backend in self.backends or (self.takes_files and entry.function)
        }
        for name in own:
            is_a_table = name.endswith((".csv", ".json", ".parquet"))  # they share a folder
            if is_a_table or name.casefold() in ("all", *map(str.casefold, built_in)):
                place = self.config.layers.locate(("implementations", name))
                raise BadInput(f"{place}: this name is taken. Choose another.")
        return {name: self.config.backends[name](backend=name) for name in built_in} | own

    def _why_not_listed(self, implementation: str, known: list[str], *names: str) -> str | None:
        """`names` are those of one recipe. A listed name that is not `known` is refused."""
        if why := self.excluded.get(implementation):
            return why
        entry = self.entries[implementation]
        listed = entry.listed_recipes(implementation, known, self.config.layers.locate)
        if listed and not {*listed} & {*names}:
            return "it is not among the recipes that the implementation lists"
        return None

    def choose(
        self,
        key: str,
        written: Iterable[tuple[int, str]],
        known: list[str],
        meaning_all: list[str] | None = None,
    ) -> list[str]:
        """The names that a list in the config means. Each entry comes with its place in it."""
        chosen = []
        for index, name in written:
            try:
                place = self.place(key, index)
                match = match_name(name, [*known, "all"], key.removesuffix("s"), place)
                chosen += (meaning_all or known) if match == "all" else [match]
            except BadInput as error:
                self.config_problems.append(str(error))
        return list(dict.fromkeys(chosen))

    def _limit_size(self, cell_count: int) -> None:
        if cell_count > MAX_CELLS:
            raise BadInput(
                f"{self.place('seeds')}: this makes over {MAX_CELLS:,} cells. Shorten the lists."
            )

    def parse(self, model: type[Model], content: object, *keys: str) -> Model:
        """A mapping at these keys of its section."""
        within = (base_name(self.name), *keys)
        return parse_settings(model, content, within, self.config.layers.locate)

    def place(self, *keys: str | int) -> str:
        """Where the user wrote that key of its section. It starts an error message."""
        return self.config.layers.locate((base_name(self.name), *keys))
