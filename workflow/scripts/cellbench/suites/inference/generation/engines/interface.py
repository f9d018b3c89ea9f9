"""What the class `Engine` of each file provides."""

import importlib
from collections.abc import Callable
from typing import Protocol

from cellbench.suite import Json
from cellbench.suites.inference.samples import Array


class Engine(Protocol):
    """Made from the keywords path, precision, device, threads, batch and context_tokens."""

    def generate(
        self, prompts: list[list[int]], count: int, on_tokens: Callable[[list[int]], None]
    ) -> int:
        """From an empty cache, greedily, and past any end token. Each step's tokens are handed on.

        It gives the engine's own count of the prompts' tokens that it computed.
        """

    def follow(self, prompt: list[int], count: int, choose: Callable[[Array], int]) -> None:
        """The same steps, but `choose` is given each one's logits, and names its token."""

    def encode(self, prompt: str | list[Json]) -> list[int]:
        """Messages go through the chat template, if the model has one."""

    def decode(self, tokens: list[int]) -> str: ...

    def is_end(self, token: int) -> bool: ...


def engine_class(module: str) -> Callable[..., Engine]:
    found: Callable[..., Engine] = importlib.import_module(f"{__package__}.{module}").Engine
    return found
