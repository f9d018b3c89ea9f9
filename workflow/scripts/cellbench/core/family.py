"""What a suite must answer for each of its families. Everything else is written once."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from cellbench.core.cell import Cell
from cellbench.core.config import Config
from cellbench.core.preflight import Finding, PairName
from cellbench.core.program import Program, RunSteps
from cellbench.core.settings import Settings
from cellbench.core.spec import Json


@dataclass(frozen=True)
class Dataset:
    """Prepared data. Only its digest is part of a cell's spec."""

    digest: str
    description: str
    manifest: Path
    left_out: dict[str, str]  # file → why


class Family(ABC):
    settings_model: ClassVar[type[Settings]]

    implementations: list[str]  # those that the config asks for, in order
    recipes: list[str]
    known_implementations: list[str]  # those that a path may ask for
    known_recipes: list[str]

    def __init__(self, name: str, settings: Any, config: Config, device_kind: str) -> None:
        self.name = name
        self.config = config
        self.device_kind = device_kind
        self.config_problems: list[str] = []  # those that leave the rest of the matrix usable
        self.model_rate: float | None = None  # samples/s that a row must reach to be of use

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
        """What the measuring process is told."""

    @abstractmethod
    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[PairName, Finding]:
        """Check what the output of each cell's pair must satisfy. Nothing is timed."""

    @abstractmethod
    def required_metrics(self) -> list[str]:
        """The metrics without which a cell is diagnostic."""

    @abstractmethod
    def host_problems(self, cells: Sequence[Cell]) -> list[str]:
        """Why this machine cannot measure these cells."""

    @abstractmethod
    def warnings(self) -> list[str]:
        """Settings that are allowed, but would mislead."""
