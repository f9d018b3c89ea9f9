"""Where each host's process runs: on this machine, or on a node of this Slurm job."""

import os
import re
import socket
import subprocess
import sys
from dataclasses import dataclass

from cellbench import PACKAGE_ROOT
from cellbench.core.spec import Json
from cellbench.worker.channel import CellFailed

_LOOPBACK = "127.0.0.1"
_START = (
    "import runpy, sys; runpy.run_path(sys.argv[1]); "
    "from cellbench.suites.hlo.hosts.host import serve; serve()"
)


@dataclass(frozen=True)
class Place:
    name: str
    address: str  # the only one on which it listens
    command: list[str]
    env: dict[str, str]
    cores: list[int] | None  # None on another node, which numbers its own in its own way
    first_device: int = 0


def find_places(assignment: Json) -> list[Place]:
    command = [sys.executable, "-P", "-c", _START, str(PACKAGE_ROOT / "worker" / "bootstrap.py")]
    # gRPC would reach the coordinator through a proxy.
    env = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    find = _on_this_machine if assignment["hosts_on"] == "local" else _on_nodes
    return find(assignment, command, env)


def job_nodes() -> list[str]:
    """Of any Slurm job in which this runs. Snakemake's plug-in drops the variable for them."""
    if not (job := os.environ.get("SLURM_JOB_ID")):
        return []
    listed = _ask_slurm("squeue", "--noheader", f"--jobs={job}", "--format=%N").strip()
    return _ask_slurm("scontrol", "show", "hostnames", listed).split()


def free_port(address: str) -> int:
    with socket.socket() as probe:
        probe.bind((address, 0))
        return int(probe.getsockname()[1])


def _on_this_machine(assignment: Json, command: list[str], env: dict[str, str]) -> list[Place]:
    count, cores = assignment["hosts"], assignment["cores"]
    share = len(cores or ()) // count
    return [
        Place(
            f"host {at}",
            _LOOPBACK,
            command,
            {**env, "NCCL_SOCKET_IFNAME": "lo"},
            cores[at * share : (at + 1) * share] if share else cores,
            at * assignment["devices"],
        )
        for at in range(count)
    ]


def _on_nodes(assignment: Json, command: list[str], env: dict[str, str]) -> list[Place]:
    """The first is a child of this process, so that the meters see it."""
    every = job_nodes()
    if (own := env.get("SLURMD_NODENAME") or socket.gethostname().partition(".")[0]) not in every:
        raise CellFailed(f"{own} is no node of this Slurm job; start the run on one that is")
    others = [name for name in every if name != own][: assignment["hosts"] - 1]
    addresses = list(map(_address_of, others))
    with socket.socket(type=socket.SOCK_DGRAM) as route:  # a node's own name often means loopback
        route.connect((addresses[0], 1))  # which sends nothing
        places = [
            Place(f"host 0 ({own})", route.getsockname()[0], command, env, assignment["cores"])
        ]
    step = ["srun", "--overlap", "--nodes=1", "--ntasks=1", "--cpu-bind=none", "--export=ALL"]
    remote = {name: value for name, value in env.items() if name not in ("TMPDIR", "TMP", "TEMP")}
    if assignment["device"] == "cuda":
        del remote["CUDA_VISIBLE_DEVICES"]  # this node's cards; Slurm names the others'
        step.append(f"--gpus-per-node={assignment['devices']}")
    for at, (name, address) in enumerate(zip(others, addresses, strict=True), 1):
        words = [*step, f"--nodelist={name}", *command]
        places.append(Place(f"host {at} ({name})", address, words, remote, None))
    return places


def _address_of(node: str) -> str:
    written = re.search(r"NodeAddr=(\S+)", _ask_slurm("scontrol", "show", "node", node))
    return socket.gethostbyname(written[1] if written else node)


def _ask_slurm(*words: str) -> str:
    done = subprocess.run(words, capture_output=True, text=True)
    if done.returncode:
        raise CellFailed(f"{' '.join(words)} failed: {done.stderr.strip()}")
    return done.stdout
