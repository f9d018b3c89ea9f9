"""What each runtime's file provides."""

import importlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.suite import Json
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.samples import Array, Arrays

Step = Callable[[], Any]


@dataclass(frozen=True)
class Setup:
    model: Json
    captured: str  # a folder, as are `examples` and `compiled`
    examples: str
    exported: str  # the ONNX file, before any conversion
    served: str  # the file that it loads
    batch: int
    device: str
    threads: int
    precision: str
    compiled: str = ""

    def batches(self) -> Batches:
        return Batches.read(self.captured, self.examples, self.batch)


class Runtime(ABC):
    """Loads the model, as its makers advise for latency."""

    def __init__(self, setup: Setup, batches: Batches) -> None:
        self.setup = setup
        self.notes: list[str] = []

    @staticmethod
    def import_libraries(setup: Setup) -> None:
        """Those that loading would import. The rows of a race do this side by side."""
        return

    @abstractmethod
    def bind(self, inputs: Arrays) -> Step:
        """Puts them on the device. The step returns once its outputs are ready there."""

    @abstractmethod
    def to_host(self, outputs: Any) -> list[Array]:
        """Copies what a step returned."""

    def paths(self) -> dict[str, str]:
        """The variables that its `usage` reads."""
        return {"path": self.setup.served}

    @abstractmethod
    def usage(self) -> list[str]:
        """Lines of Python that load it in the same way. Their `predict` takes arrays by name."""

    def before_conversion(self, batches: Batches) -> "Runtime | None":
        """Of a lossy runtime, if the export that it came from can be checked as well."""
        return None

    @staticmethod
    def convert(exported: str, calibration: list[Arrays], folder: Path) -> tuple[Path, list[str]]:
        """The file to serve, and notes. Only for a runtime that `converts`."""
        raise NotImplementedError


def runtime_class(backend: str) -> type[Runtime]:
    found: type[Runtime] = importlib.import_module(
        f"{__package__}.{RUNTIMES[backend].module}"
    ).RUNTIME
    return found
