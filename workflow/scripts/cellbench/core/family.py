"""What a suite must answer for each of its families. Everything else is written once."""

import itertools
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from cellbench.core.capacity import Search
from cellbench.core.cell import Cell, base_name
from cellbench.core.config import Config
from cellbench.core.demands import Demands
from cellbench.core.environments import USERS_ENVIRONMENT, in_environment
from cellbench.core.errors import BadInput
from cellbench.core.implementation import Implementation
from cellbench.core.preflight import Finding, PairName
from cellbench.core.program import Program, RunSteps
from cellbench.core.record import Record
from cellbench.core.settings import Settings, match_name
from cellbench.core.spec import Json, digest
from cellbench.core.verdict import Check

MAX_CELLS = 100_000
STAND_IN = "stand-in"  # in the description of generated data that takes a data set's place


@dataclass(frozen=True)
class Dataset:
    """Prepared data. Only its digest is part of a cell's spec."""

    digest: str
    description: str
    manifest: Path
    left_out: dict[str, str]  # file → why

    @classmethod
    def without_files(cls, description: str) -> "Dataset":
        return cls(digest(description), description, Path(), {})


class Family(ABC):
    suite: ClassVar[str]
    settings_model: ClassVar[type[Settings]]
    backends: ClassVar[tuple[str, ...]]  # that the user's own implementations may name
    takes_files: ClassVar[bool] = False  # whether a backend may also be FILE.py:FUNCTION
    has_preflight: ClassVar[bool] = True
    speed_metric: ClassVar[str] = "throughput"
    watched_metrics: ClassVar[tuple[str, ...]] = ()  # by a pair, beside speed and memory

    implementations: list[str]  # those that the config asks for, in order
    recipes: list[str]
    known_implementations: list[str]  # those that a path may ask for
    known_recipes: list[str]
    seeds: Sequence[int]
    batches: Sequence[int]

    def __init__(self, name: str, settings: Any, config: Config, device_kind: str) -> None:
        self.name = name
        self.config = config
        self.device_kind = device_kind
        self.config_problems: list[str] = []  # those that leave the rest of the matrix usable
        self.data_extra = ""  # the extra that reads its files, if it needs one
        self.model_rate: float | None = None  # samples/s that a row must reach to be of use
        self.gate_limits: dict[str, float] = {}  # of the gates across cells, by name
        self._own_entries: dict[str, Implementation] = {}

    @abstractmethod
    def cells(self) -> list[Cell]:
        """The supported cells that the config means, in the order in which they are measured."""

    @abstractmethod
    def why_unsupported(self, implementation: str, recipe: str) -> str | None: ...

    @abstractmethod
    def prepare(self) -> Dataset:
        """Make the data ready in the cache. Quick when it is there already."""

    @abstractmethod
    def work(self, cell: Cell) -> Json:
        """The `settings` and `recipe` of the cell's spec."""

    @abstractmethod
    def program(self, implementation: str, dataset: Dataset | None) -> Program: ...

    @abstractmethod
    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        """What the measuring process is told, beside the cell's `seed` and `batch`."""

    @abstractmethod
    def demands(self, cell: Cell) -> Demands: ...

    def extra(self, implementation: str) -> str:
        """The extra, and the file in envs/, that bring its libraries. Empty if there is none."""
        return ""

    def conda_environment(self, implementation: str) -> str | None:
        """The name of its file in envs/, under --sdm conda, unless it has a Python of its own."""
        entry = self._own_entries.get(implementation)
        if not self.config.arguments.uses_conda or (entry and (entry.python or entry.is_external)):
            return None
        return USERS_ENVIRONMENT if entry and entry.function else self.extra(implementation) or None

    def deploy(self, implementation: str, program: Program) -> Program:
        """The program, in its conda environment if it has one."""
        name = self.conda_environment(implementation)
        return in_environment(program, name) if name else program

    def share(self, cell: Cell) -> str:
        """Names the cluster job that measures it. Rows that take rounds in turn need one node."""
        return self.name

    def study(self, recipe: str) -> str:
        """Its name, if the recipe is a study."""
        return ""

    def study_program(self, implementation: str, study: str) -> Program:
        raise NotImplementedError

    def dataset_of(self, cell: Cell, dataset: Dataset) -> Dataset:
        """What this cell reads, where that is not the family's data as it stands."""
        return dataset

    def needs_preflight(self, cell: Cell) -> bool:
        return self.has_preflight and not self.study(cell.recipe)

    def refresh(self) -> None:  # noqa: B027 (most fetch nothing that changes)
        """Ask the network whether what was fetched has changed. Only the prepare job calls it."""

    def build(self, implementation: str) -> None:  # noqa: B027 (most need no build)
        """Compile the implementation into the cache. Quick when it is there already."""

    def timed_benchmarks(self) -> list[tuple[str, int]]:
        """The recipes and batch sizes that a pair covers."""
        return list(itertools.product(self.recipes, self.batches))

    def takes_turns(self, implementation: str) -> bool:
        """Whether its work can pause between steps."""
        return True

    def source(self, recipe: str) -> str | None:
        """The user's file, where the recipe and not the implementation has one."""
        return None

    def artifact(self, recipe: str) -> Json | None:
        """Identifies the code that a recipe brings with it, which is part of the subject."""
        return None

    def searches(self, dataset: Dataset | None) -> list[Search]:
        """The first attempt of each is among the family's cells."""
        return []

    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[PairName, Finding]:
        """Check what the output of each cell's pair must satisfy. Nothing is timed."""
        return {}

    def judge(self, records: Sequence[Record]) -> list[Check]:
        """The family's own part of a verdict, beside the gates."""
        return []

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        """Why this machine cannot measure these cells."""
        return []

    def warnings(self) -> list[str]:
        """Settings that are allowed, but would mislead."""
        return []

    def _own_implementations(self, built_in: Iterable[str]) -> dict[str, Implementation]:
        """Those of the user's implementations whose backend this family has."""
        taken = ("all", *map(str.casefold, built_in))
        self._own_entries = own = {
            name: entry
            for name, entry in self.config.implementations.items()
            if entry.backend in self.backends or (self.takes_files and entry.function)
        }
        for name in own:
            is_a_table = name.endswith((".csv", ".json", ".parquet"))  # they share a folder
            if is_a_table or name.casefold() in taken:
                place = self.config.layers.locate(("implementations", name))
                raise BadInput(f"{place}: this name is taken. Choose another.")
        return own

    def _set_implementations(self, known: Iterable[str], written: Iterable[str]) -> None:
        self.known_implementations = names = list(known)
        self.implementations = self._choose("implementations", enumerate(written), names)

    def _why_not_listed(self, implementation: str, known: list[str], *names: str) -> str | None:
        """`names` are those of one recipe. A listed name that is not `known` is refused."""
        entry = self._own_entries.get(implementation)
        listed = entry and entry.listed_recipes(implementation, known, self.config.layers.locate)
        if listed and not {*listed} & {*names}:
            return "it is not among the recipes that the implementation lists"
        return None

    def _choose(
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
                place = self._place(key, index)
                match = match_name(name, [*known, "all"], key.removesuffix("s"), place)
                chosen += (meaning_all or known) if match == "all" else [match]
            except BadInput as error:
                self.config_problems.append(str(error))
        return list(dict.fromkeys(chosen))

    def _limit_size(self, cell_count: int) -> None:
        if cell_count > MAX_CELLS:
            raise BadInput(
                f"{self._place('seeds')}: this makes over {MAX_CELLS:,} cells. Shorten the lists."
            )

    def _place(self, *keys: str | int) -> str:
        return self.config.layers.locate((base_name(self.name), *keys))
