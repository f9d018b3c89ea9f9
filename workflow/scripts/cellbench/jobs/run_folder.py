"""The files through which the jobs of one run speak, under logs/runs/."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path, PurePath

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.cell import Cell
from cellbench.core.pairing import PairPlan
from cellbench.jobs.task import Task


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

    @property
    def seeds_file(self) -> Path:
        return self.path / "seeds.json"

    def environment_file(self, name: str) -> Path:
        return self.path / "environments" / f"{name}.ready"

    def share_file(self, name: str) -> Path:
        return self.path / "shares" / f"{name}.json"

    def write_pair_plans(self, plans: list[PairPlan]) -> None:
        replace_file(self.path / "pairs.json", encode_json(list(map(asdict, plans))))

    def read_pair_plans(self) -> list[PairPlan]:
        return list(map(PairPlan.from_json, json.loads((self.path / "pairs.json").read_bytes())))

    def done_file(self, job: str) -> Path:
        """New in each run. Else Snakemake takes an earlier run's tables or page as up to date."""
        return self.path / f"{job}.done"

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
        return Task.from_json(json.loads(self.task_file(cell).read_bytes()))
