"""What a job and its measuring process say to each other."""

from dataclasses import dataclass, field
from typing import Literal

from cellbench.core.spec import Json

Company = Literal["alone", "rivals", "pair"]


class Message:
    pass


@dataclass(frozen=True)
class Start(Message):
    assignment: Json
    company: Company = "alone"
    board: str = ""  # the file through which it follows its turns
    steady_method: str = ""  # that of an earlier seed of its pair, which showed no stall
    lists_modules: bool = False  # where the kernel cannot tell what it opens
    is_watched: bool = False
    preload: list[str] = field(default_factory=list)  # with any, it is a parent


@dataclass(frozen=True)
class GoOn(Message):
    pass


@dataclass(frozen=True)
class Turn(Message):
    """Whole steps: for some seconds among rivals, and by count in a pair."""

    seconds: float = 0
    samples: int = 0
    steps_per_sample: int = 1
    is_last: bool = False
    core: int | None = None  # on which the turn before it ended


@dataclass(frozen=True)
class ImportsDone(Message):
    modules: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Built(ImportsDone):
    pass


@dataclass(frozen=True)
class Held(Message):
    """How often the watch has held it up. It asks, and is told."""

    since_unix: float
    count: int = 0


@dataclass(frozen=True)
class Working(Message):
    pass


@dataclass(frozen=True)
class StepDone(Message):
    outcome: Json


@dataclass(frozen=True)
class Launched(Message):
    pass


@dataclass(frozen=True)
class WindowOpened(Message):
    """It has warmed up. Unless it offers turns, it goes straight on."""

    turns_by: Literal["steps", "slices", ""] = ""
    why_unbroken: str = "it keeps its own clock"
    least_turn_seconds: float = 0
    # What a side of a pair asks for:
    step_seconds: float = 0  # with its set-up
    least_steps: int = 0
    least_seconds: float = 0


@dataclass(frozen=True)
class TurnDone(Message):
    step_seconds: float = 0  # in a pair's turn


@dataclass(frozen=True)
class WindowClosed(Message):
    opened_unix: float | None
    closed_unix: float | None


@dataclass(frozen=True)
class Result(Message):
    findings: Json  # as a suite's `main` returns them
    interpreter: dict[str, str]


@dataclass(frozen=True)
class Failed(Message):
    reason: str
    is_out_of_memory: bool


KINDS = {kind.__name__: kind for kind in (*Message.__subclasses__(), Built)}
