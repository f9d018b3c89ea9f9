"""A run on a cluster. Each cluster job runs the local workflow on a node, for some of the cells.

Snakemake's own job groups would sum their resources, and remove their outputs on a failure.
"""

import json
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput, CellbenchError, refuse, say
from cellbench.core.spec import differences
from cellbench.identity.machine import hardware
from cellbench.jobs.step import list_failures
from cellbench.measure.output import log_tail
from cellbench.meters.device import select_gpu
from cellbench.plan.invocation import PUBLISHING, Invocation
from cellbench.plan.obstacles import obstacles_anywhere
from cellbench.plan.request import Request
from cellbench.plan.run_folder import Plan, RunFolder
from cellbench.storage.atomic import create_file, encode_json
from cellbench.storage.lock import file_lock
from cellbench.storage.mirror import pull
from cellbench.storage.record_file import DamagedRecord

_JOB_VARIABLE = "CELLBENCH_CLUSTER_JOB"  # the run's folder, and in it the job's name


def gpus_needed(request: Request, job: str) -> int:
    device, matrix = request.matrix.config.shared.device, request.matrix
    if matrix.device_kind == "cpu":
        return 0
    most = max(demands.gpus or 1 for demands in _demands_of(request, job))
    return nodes_needed(request, job) * (int(device.partition(":")[2] or 0) + most)


def nodes_needed(request: Request, job: str) -> int:
    return max(demands.nodes for demands in _demands_of(request, job))


def _demands_of(request: Request, job: str) -> list[Demands]:
    sides = (side for cell in request.cluster_jobs()[job] for side in cell.sides)
    return [request.matrix.family(side.family).demands(side) for side in sides]


def jobs_to_submit(asked: Invocation, request: Request, plan: Plan) -> list[str]:
    """Also those with no cell missing, as only a node can tell what is stale."""
    wanted = set(request.cells if asked.asks_for("preflight", *PUBLISHING) else request.named)
    return [
        name
        for name, cells in request.cluster_jobs().items()
        if wanted.intersection(cells) and cells[0].family not in plan.broken
    ]


def check_on_host(request: Request, run: RunFolder) -> None:
    """The checks that hold anywhere. Each node makes the rest."""
    refuse(obstacles_anywhere(request))
    pull(request.matrix.store)
    stored = sum(map(request.matrix.store.has, request.cells))
    say(
        f"Cells: {stored} stored, {len(request.cells) - stored} to measure, in "
        f"{len(request.cluster_jobs())} job(s). Their progress is in {run.log('cluster_jobs/*')}"
    )


def run_cluster_job(run: RunFolder, name: str) -> None:
    """On the node."""
    request = run.read_invocation().request()
    _check_hardware(request, run.path / "hardware")
    command = [sys.executable, "-m", "snakemake", "-s", str(WORKFLOW_ROOT / "Snakefile")]
    command += ["--cores", "1", "--profile", "none", "--workflow-profile"]
    command += [str(WORKFLOW_ROOT / "profiles" / "default")]
    lock = request.matrix.store.root / "logs" / "cluster_jobs" / f"{name}.lock"
    with file_lock(lock, "an earlier job with these cells"):
        if subprocess.call(command, env={**os.environ, _JOB_VARIABLE: str(run.path / name)}):
            raise CellbenchError(f"the workflow of the job {name} failed: see above.")


def invocation_on_node() -> Invocation | None:
    """In the workflow that a cluster job has started."""
    if not (job := Path(os.environ.pop(_JOB_VARIABLE, ""))).name:
        return None
    asked = RunFolder(job.parent).read_invocation()
    return replace(asked, is_on_cluster=False, cluster_job=job.name)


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


def name_unfinished(asked: Invocation, request: Request, run: RunFolder) -> None:
    """No report is made, as such a job may not have checked its stored cells."""
    plan = run.read_plan()
    jobs = {name: f"cluster_jobs/{name}" for name in jobs_to_submit(asked, request, plan)}
    unfinished = {name: run.log(job) for name, job in jobs.items() if not run.marker(job).exists()}
    for name, log in unfinished.items():
        last_lines = log_tail(log).strip().splitlines()[-12:]
        say("\n  ".join([f"The job {name} did not finish.", *last_lines]))
        say(f"  Log: {log}. The same command goes on from here.")
    if unfinished:
        request.matrix.broken.update(plan.broken)
        list_failures(request, list(filter(request.matrix.store.last_failure, plan.due)))
