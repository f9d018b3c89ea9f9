"""Profiles another process with py-spy. It needs only the standard library."""

import ast
import ctypes
import functools
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cellbench.core.spec import Json

_ALLOW_TRACER = 0x59616D61  # PR_SET_PTRACER
_FRAME = re.compile(r"(.*?) \((.*?)(?::(\d+))?\)")
_PATIENCE_SECONDS = 30
_DEFINITIONS = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)


class Frame(NamedTuple):
    function: str  # with its class
    file: str
    line: int  # where it was, or 0
    first_line: int  # of its function, or 0


Stacks = dict[tuple[Frame, ...], int]  # the outermost frame first → samples


class NoProfile(Exception):
    """Says why."""


def find_profiler() -> str:
    """In cellbench's own environment."""
    return shutil.which("py-spy", path=Path(sys.executable).parent) or shutil.which("py-spy") or ""


def allow_tracing_by(pid: int) -> None:
    """And by its descendants. Most desktop systems let only a process's ancestors trace it."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ALLOW_TRACER, *map(ctypes.c_ulong, (pid, 0, 0, 0)))


def sample_stacks(
    profiler: str,
    pid: int,
    seconds: int,
    rate_hz: int,
    *flags: str,
    work: Callable[[], object] | None = None,
) -> Stacks:
    """Waiting counts as time. To profile this very process, give the `work` to repeat meanwhile."""
    if not profiler:
        raise NoProfile("py-spy is not installed beside cellbench")
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "stacks")
        command = [profiler, "record", f"--pid={pid}", f"--duration={seconds}", f"--rate={rate_hz}"]
        command += ["--idle", "--full-filenames", "--format=raw", f"--output={output}", *flags]
        errors, deadline = Path(folder, "errors"), time.monotonic() + seconds + _PATIENCE_SECONDS
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        with errors.open("wb") as log, subprocess.Popen(command, stderr=log, **quiet) as spy:  # type: ignore[call-overload]
            while spy.poll() is None and time.monotonic() < deadline:
                work() if work else time.sleep(0.05)
            spy.kill()
        if not (output.exists() and output.stat().st_size):
            why = errors.read_text(errors="replace").strip().partition("\n")[0] or "it saw nothing"
            raise NoProfile(f"py-spy could not read the process: {why}")
        return parse_stacks(output.read_text(errors="replace"))


def parse_stacks(folded: str) -> Stacks:
    stacks: Stacks = {}
    for line in folded.splitlines():
        text, _, count = line.rpartition(" ")
        found = (_FRAME.fullmatch(part) for part in text.split(";"))
        frames = tuple(_frame(one[1], one[2], int(one[3] or 0)) for one in found if one)
        if frames and count.isdigit():
            stacks[frames] = stacks.get(frames, 0) + int(count)
    return stacks


def stacks_to_json(stacks: Stacks) -> Json:
    """Each frame stands once, and a stack lists the places of its frames."""
    places = {frame: at for at, frame in enumerate(dict.fromkeys(f for s in stacks for f in s))}
    return {
        "frames": [list(frame) for frame in places],
        "stacks": [[places[frame] for frame in stack] for stack in stacks],
        "counts": list(stacks.values()),
    }


def stacks_from_json(content: Json) -> Stacks:
    frames = [Frame(*frame) for frame in content["frames"]]
    stacks = (tuple(frames[at] for at in stack) for stack in content["stacks"])
    return dict(zip(stacks, content["counts"], strict=True))


@functools.cache
def _frame(name: str, file: str, line: int) -> Frame:
    """Before Python 3.11, a method's name comes without its class."""
    name = name.rpartition("<locals>.")[2]
    around = [one for one in _definitions(file) if one.lineno <= line <= (one.end_lineno or 0)]
    if around and around[-1].name == name.rpartition(".")[2]:
        classes = [one.name for one in around[-2:-1] if isinstance(one, ast.ClassDef)]
        return Frame(".".join([*classes, around[-1].name]), file, line, around[-1].lineno)
    return Frame(name, file, line, 0)


@functools.cache
def _definitions(file: str) -> list[ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef]:
    """The outer ones first."""
    with suppress(OSError, SyntaxError, ValueError):
        if file.endswith(".py"):
            nodes = ast.walk(ast.parse(Path(file).read_bytes()))
            return [node for node in nodes if isinstance(node, _DEFINITIONS)]
    return []
