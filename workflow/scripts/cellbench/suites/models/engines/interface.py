"""What a built-in engine does. The loops around it are written once, so the work is equal."""

import importlib
from dataclasses import dataclass
from typing import Any, Protocol

from cellbench.core.spec import Json
from cellbench.suites.models.architecture import ADAM_EPSILON, WEIGHT_SEED, Array
from cellbench.suites.models.engines.table import ENGINES

Batch = tuple[Any, ...]  # the inputs, then the labels


@dataclass(frozen=True)
class Setup:
    backend: str
    kind: str  # dense, cnn, transformer or lstm
    model: Json
    mode: str  # train or infer
    precision: str
    device: str
    threads: int
    xla_flags: str
    seed: int = WEIGHT_SEED
    rate: float | None = None  # in place of the family's learning rate
    epsilon: float = ADAM_EPSILON


class Engine(Protocol):
    parameters: int  # trainable, as the engine counts its own

    @staticmethod
    def check_device() -> None:
        """Raises if a fault has left this process unable to use its device."""

    def to_device(self, arrays: tuple[Array, ...]) -> Batch: ...

    def to_host(self, value: Any) -> Array: ...

    def train(self, batch: Batch) -> Any:
        """One step of Adam. Returns the loss before it."""

    def predict(self, batch: Batch) -> Any: ...

    def loss(self, outputs: Any, batch: Batch) -> Any: ...

    def wait(self, value: Any) -> None:
        """Returns once the device has done all that led to the value."""


def engine_class(backend: str) -> Any:
    return importlib.import_module(f"{__package__}.{ENGINES[backend].module}").ENGINE
