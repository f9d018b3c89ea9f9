"""The files through which the jobs of one run speak, under logs/runs/."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.program import Program
from cellbench.core.spec import Json, Spec
from cellbench.meters.subject import Subject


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


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def config_file(self) -> Path:
        return self.path / "config.yaml"

    @property
    def data_file(self) -> Path:
        return self.path / "data.json"

    @property
    def build_file(self) -> Path:
        return self.path / "built"

    @property
    def plan_file(self) -> Path:
        return self.path / "plan.json"

    @property
    def preflight_file(self) -> Path:
        return self.path / "preflight.json"

    @property
    def progress_file(self) -> Path:
        return self.path / "progress.log"

    def limit_file(self, first_attempt: str | PurePath) -> Path:
        return self.path / "searches" / f"{first_attempt}.limit"

    def task_file(self, cell: Cell) -> Path:
        return self.path / "tasks" / cell.path

    def write_plan(self, due: list[Cell]) -> None:
        replace_file(self.plan_file, encode_json([str(cell.path) for cell in due]))

    def read_plan(self) -> list[Cell]:
        paths = json.loads(self.plan_file.read_bytes())
        return [cell for path in paths if (cell := Cell.from_path(Path(path)))]

    def write_task(self, task: Task) -> None:
        self.task_file(task.cell).parent.mkdir(parents=True, exist_ok=True)
        self.task_file(task.cell).write_bytes(encode_json(asdict(task)))

    def read_task(self, cell: Cell) -> Task:
        content = json.loads(self.task_file(cell).read_bytes())
        parts = {
            "cell": Cell,
            "spec": Spec,
            "program": Program,
            "subject": Subject,
            "demands": Demands,
        }
        return Task(**{**content, **{key: kind(**content[key]) for key, kind in parts.items()}})
