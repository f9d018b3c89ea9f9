"""Starts a measuring process, and sees to it that no part of it outlives the job."""

import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import psutil

from cellbench.core.program import NEAR_LAST_VARIABLE, THREAD_VARIABLES, Program
from cellbench.meters.channel import Channel

_BOOTSTRAP = Path(__file__).with_name("bootstrap.py")
# Leads the process group. Its input ends when the job does, even by kill -9, and then it kills
# the group: a hung orphan would otherwise hold the machine for ever.
_GUARD = "trap '' TERM; read -r line; kill -s KILL 0"
_GRACE_SECONDS = 2.0
_GPU_TUNING_VARIABLES = (
    *("CUDA_LAUNCH_BLOCKING", "CUBLAS_WORKSPACE_CONFIG"),
    *("NVIDIA_TF32_OVERRIDE", "TORCH_ALLOW_TF32_CUBLAS_OVERRIDE"),
    *("PYTORCH_ALLOC_CONF", "PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_NO_CUDA_MEMORY_CACHING"),
    *("XLA_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_MEM_FRACTION", "XLA_PYTHON_CLIENT_ALLOCATOR"),
)


@dataclass(frozen=True)
class MeasuringProcess:
    popen: "subprocess.Popen[bytes]"
    channel: Channel
    log: IO[bytes]
    is_launcher: bool  # of an external program
    cores: list[int] | None

    def pin(self) -> None:
        """All its threads, and so all that they start."""
        if self.cores and hasattr(os, "sched_setaffinity"):
            for member in self.tree():
                with suppress(psutil.Error, ProcessLookupError):
                    for thread in member.threads():
                        os.sched_setaffinity(thread.id, self.cores)

    def kill(self) -> None:
        for member in self.tree():
            with suppress(psutil.Error):
                member.kill()

    def tree(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            root = psutil.Process(self.popen.pid)
            return [root, *root.children(recursive=True)]
        return []


def environment(program: Program, gpu_uuid: str | None) -> dict[str, str]:
    variables = {**_inherited(program.conda_prefix), **({} if program.binary else program.env)}
    if program.trees:
        search_path = filter(None, [*program.trees, variables.get("PYTHONPATH")])
        # A __pycache__ would make the user's tree dirty.
        variables |= {"PYTHONPATH": os.pathsep.join(search_path), "PYTHONDONTWRITEBYTECODE": "1"}
    return {
        **variables,
        NEAR_LAST_VARIABLE: "1" if program.near_last else "",
        **dict.fromkeys(THREAD_VARIABLES, str(program.threads)),
        # By UUID, so that CUDA and NVML mean the same card. A CPU cell sees none.
        "CUDA_VISIBLE_DEVICES": gpu_uuid or "",
        "PYTHONFAULTHANDLER": "1",
        "PYTHONUNBUFFERED": "1",
    }


def inherited_tuning(program: Program) -> list[str]:
    """A note for each variable that can change a GPU's figures, and is in no spec."""
    return [
        f"{name} was set outside the config, and can change the figures; give it under env"
        for name in _GPU_TUNING_VARIABLES
        if os.environ.get(name) and name not in program.env
    ]


def _inherited(conda_prefix: str | None) -> dict[str, str]:
    if not conda_prefix:
        return dict(os.environ)
    foreign = ("PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")
    return {
        **{name: value for name, value in os.environ.items() if name not in foreign},
        "CONDA_PREFIX": conda_prefix,
        "PATH": os.pathsep.join([f"{conda_prefix}/bin", *os.get_exec_path()]),
        "PYTHONNOUSERSITE": "1",
    }


@contextmanager
def start(
    program: Program, gpu_uuid: str | None, log: IO[bytes], lock_descriptor: int
) -> Iterator[MeasuringProcess]:
    with ExitStack() as stack:
        # Killed workers leave their sockets behind, so they get a folder that goes with them.
        temporary = stack.enter_context(
            tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True)
        )
        guard = stack.enter_context(
            subprocess.Popen(
                ["/bin/sh", "-c", _GUARD],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                process_group=0,
                pass_fds=[lock_descriptor],
            )
        )
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        with theirs:
            popen = subprocess.Popen(
                [program.python, str(_BOOTSTRAP), program.module, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={**environment(program, gpu_uuid), "TMPDIR": temporary},
                process_group=guard.pid,
                pass_fds=[theirs.fileno()],
            )
        try:
            with suppress(OSError):  # if memory runs out, the kernel ends it and nothing else
                Path(f"/proc/{popen.pid}/oom_score_adj").write_text("1000")
            yield MeasuringProcess(popen, Channel(ours), log, bool(program.binary), program.cores)
        finally:
            _end_group(guard.pid)
            popen.wait()


def _end_group(guard_pid: int) -> None:
    # TERM comes first, so that Python's resource tracker lives to free named semaphores.
    members = [pid for pid in psutil.pids() if pid != guard_pid and _runs_in(pid, guard_pid)]
    os.killpg(guard_pid, signal.SIGTERM)
    deadline = time.monotonic() + _GRACE_SECONDS
    while any(_runs_in(pid, guard_pid) for pid in members) and time.monotonic() < deadline:
        time.sleep(0.005)
    os.killpg(guard_pid, signal.SIGKILL)
    # A worker that dies between making a batch's shared file and unlinking it leaves it behind.
    for pid in members:
        for leftover in Path("/dev/shm").glob(f"torch_{pid}_*"):
            leftover.unlink(missing_ok=True)


def _runs_in(pid: int, group: int) -> bool:
    try:
        return os.getpgid(pid) == group and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except (OSError, psutil.Error):
        return False
