"""What the plan hands to each measuring job."""

import shlex
from dataclasses import dataclass, field, replace
from pathlib import Path

from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.metrics import Metric, declare
from cellbench.core.program import Program
from cellbench.core.spec import Json, Spec
from cellbench.identity.subject import Subject
from cellbench.storage.store import Store


@dataclass(frozen=True)
class Task:
    """All that one measuring job needs, so that it loads no config and no suite."""

    cell: Cell
    spec: Spec
    program: Program
    subject: Subject
    assignment: Json
    demands: Demands
    suite: str
    has_preflight: bool
    data: str
    command: str
    results: str
    device: str
    accept: str
    busy_limit: float
    timeout_seconds: float
    locked_mhz: dict[str, int]
    cells_stored_before: int
    cells_due: int
    adds_seeds: bool = False  # whether the run may go on to more
    # Of a pair cell: each side's task, and the seconds of their turns, if they can take any.
    sides: list["Task"] = field(default_factory=list)
    pair_seconds: float = 0
    sharers: list["Task"] = field(default_factory=list)  # which its launch serves too
    may_race: bool = False  # whether the schedule lets it run beside its rivals
    steady_method: str = ""  # that of an earlier seed of its pair, which showed no stall
    stall_seconds: float = 1  # for which a side of a pair may be watched for rare stalls
    memory_need_mib: float = 0
    address: str | None = None  # of a gs:// store
    not_inputs: list[str] = field(default_factory=list)  # cellbench's own folders
    known_inputs: Json | None = None  # those of another seed, in place of a watch
    metrics: dict[str, Json] = field(default_factory=dict)  # those that its suite declares
    gate_limits: dict[str, float] = field(default_factory=dict)

    @property
    def store(self) -> Store:
        return Store(Path(self.results), self.address)

    @property
    def row_name(self) -> str:
        """Within a race, which may span families."""
        return f"{self.cell.family}/{self.cell.implementation}"

    @property
    def whole_assignment(self) -> Json:
        sharers = {"sharers": [one.assignment for one in self.sharers]} if self.sharers else {}
        return {**self.assignment, **sharers, "seed": self.cell.seed, "batch": self.cell.batch}

    def at(self, cell: Cell) -> "Task":
        """For a cell that differs only in its seed or batch."""
        old, new = (shlex.quote(str(Path(self.results, one.path))) for one in (self.cell, cell))
        return replace(self, cell=cell, command=self.command.replace(old, new, 1))

    @classmethod
    def from_json(cls, content: Json) -> "Task":
        declare({name: Metric(**own) for name, own in content["metrics"].items()})
        kinds = {
            "cell": Cell,
            "spec": Spec,
            "program": Program,
            "subject": Subject,
            "demands": Demands,
        }
        parts = {key: kind(**content[key]) for key, kind in kinds.items()}
        return cls(**{**content, **parts, "sides": list(map(cls.from_json, content["sides"]))})
