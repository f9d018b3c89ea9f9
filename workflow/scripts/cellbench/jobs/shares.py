"""A run on a cluster. Each share of its cells is one job, which runs the local workflow on a node.

Snakemake's own job groups would sum their resources, and remove their outputs on a failure.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.core.arguments import ConfigArguments
from cellbench.core.atomic import create_file, encode_json, replace_file
from cellbench.core.errors import BadInput, refuse, say
from cellbench.core.lock import file_lock
from cellbench.core.mirror import pull
from cellbench.core.record import DamagedRecord
from cellbench.core.spec import differences
from cellbench.jobs.obstacles import obstacles_anywhere
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.run_folder import RunFolder
from cellbench.meters.conversation import log_tail
from cellbench.meters.device import select_gpu
from cellbench.meters.machine import hardware

_BEFORE_MEASURING = ("prepare", "build", "validate", "preflight")
SHARE_VARIABLE = "CELLBENCH_SHARE"  # names a share's file, for the workflow on the node


@dataclass(frozen=True)
class Share:
    name: str
    targets: list[str]  # of the whole run
    files: list[str]
    overrides: list[str]
    uses_conda: bool
    paths: list[str]  # of the cells among the targets
    with_matrix: bool
    gpus: int

    @property
    def arguments(self) -> ConfigArguments:
        files = tuple(map(Path, self.files))
        return ConfigArguments(files, tuple(self.overrides), self.uses_conda)

    @classmethod
    def read(cls, path: Path) -> "Share":
        return cls(**json.loads(path.read_bytes()))


def gpus_needed(request: Request, share: str) -> int:
    device, matrix = request.matrix.config.shared.device, request.matrix
    if matrix.device_kind == "cpu":
        return 0
    sides = (side for cell in request.shares()[share] for side in cell.sides)
    most = max(matrix.family(side.family).demands(side).gpus for side in sides)
    return int(device.partition(":")[2] or 0) + most


def plan_shares(request: Request, run: RunFolder, targets: list[str], with_matrix: bool) -> None:
    """On the submitting host. Every share gets a job, as only a node can tell what is stale."""
    store, arguments = request.matrix.store, request.matrix.config.arguments
    refuse(obstacles_anywhere(request))
    pull(store)
    for name in request.shares():
        share = Share(
            name=name,
            targets=targets,
            files=list(map(str, arguments.files)),
            overrides=list(arguments.overrides),
            uses_conda=arguments.uses_conda,
            paths=[str(store.path(cell)) for cell in request.named],
            with_matrix=with_matrix,
            gpus=gpus_needed(request, name),
        )
        replace_file(run.share_file(name), encode_json(asdict(share)))
    due = [cell for cell in request.cells if not store.has(cell)]
    run.write_plan(due)
    say(
        f"Cells: {len(request.cells) - len(due)} stored, {len(due)} to measure, in "
        f"{len(request.shares())} job(s). Their progress is in {run.share_file('x').parent}/*.log"
    )


def run_share(file: Path) -> None:
    """On the node."""
    share = Share.read(file)
    matrix = load_matrix(share.arguments)
    request = Request.of(matrix, list(map(Path, share.paths)), with_matrix=share.with_matrix)
    _check_hardware(request, file.with_name("hardware"))
    command = [sys.executable, "-m", "snakemake", "-s", str(WORKFLOW_ROOT / "Snakefile")]
    command += ["--cores", "1", "--profile", "none", "--workflow-profile"]
    command += [str(WORKFLOW_ROOT / "profiles" / "default")]
    command += ["preflight"] if {*share.targets} <= {*_BEFORE_MEASURING} else []
    lock = matrix.store.root / "logs" / "shares" / f"{share.name}.lock"
    with file_lock(lock, "an earlier job with these cells"):
        status = subprocess.call(command, env={**os.environ, SHARE_VARIABLE: str(file)})
    if status:
        sys.exit(status)
    replace_file(file.with_suffix(".done"), b"")


def _check_hardware(request: Request, claim: Path) -> None:
    """Even with on_stale: retire, as the fault is the node's. The run's first node sets it."""
    store, own = request.matrix.store, hardware(select_gpu(request.matrix.config.shared.device))

    def compare(other: object, whose: object) -> None:
        if changes := list(differences(other, own)):
            raise BadInput(
                f"the node {os.uname().nodename} is not the hardware of {whose}: "
                f"{'; '.join(changes)}. Ask for one kind of node, with the resource constraint "
                "or slurm_partition, or use another results folder."
            )

    for cell in filter(store.has, request.cells):
        with suppress(DamagedRecord, FileNotFoundError):  # another job may be retiring it
            compare(store.read(cell).spec.hardware, store.path(cell))
    with suppress(FileExistsError):
        create_file(claim, encode_json(own))
    compare(json.loads(claim.read_bytes()), "this run's first job")


def report_unfinished(request: Request, run: RunFolder) -> None:
    """No report is made, as such a job may not have checked its stored cells."""
    for name in request.shares():
        file = run.share_file(name)
        if not file.with_suffix(".done").exists():
            last_lines = log_tail(file.with_suffix(".log")).strip().splitlines()[-12:]
            say("\n  ".join([f"The job {name} did not finish.", *last_lines]))
            say(f"  Log: {file.with_suffix('.log')}. The same command goes on from here.")
