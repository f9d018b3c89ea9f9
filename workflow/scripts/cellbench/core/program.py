"""How an implementation is started, and what its identity is read from."""

from collections.abc import Callable
from dataclasses import dataclass

from cellbench.core.spec import Json


@dataclass(frozen=True)
class Program:
    python: str
    module: str  # its main(channel) runs in the measuring process
    env: dict[str, str]  # declared by the user
    threads: int
    backend: str
    revision: int  # of cellbench's own code for this backend; raised when it would change a number
    imports: list[str]  # the libraries whose versions identify it
    source: str | None  # the user's file
    install_command: str


# Takes a named program through untimed steps, given its assignment, and returns their outcomes.
RunSteps = Callable[[str, Program, Json, list[Json]], list[Json]]
