"""Any command. A step is one run of it, until it and all that it started have ended."""

import functools
import os
import re
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import suppress

from cellbench.core.spec import Json
from cellbench.suites.custom.runners.step import Benchmark, Measure
from cellbench.worker import clock
from cellbench.worker.channel import CellFailed
from cellbench.worker.parent import adopt_orphans

_NEEDS_A_SHELL = re.compile(r"[|&;<>()$`*?~#\n\[]|^\s*\w+=")
_QUOTED = re.compile(r"'[^']*'|\"[^\"$`]*\"")
_MAXRSS_PER_MIB = 2**20 if sys.platform == "darwin" else 2**10


def run(assignment: Json, imports_done: Callable[[], None], measure: Measure) -> None:
    text = assignment["command"]
    words = shlex.split(text)
    if _NEEDS_A_SHELL.search(_QUOTED.sub("", text)) or not (program := shutil.which(words[0])):
        words, program = ["sh", "-c", text], "/bin/sh"
    # Not /dev/null, for which grep and others do less. The reader is no child, to be waited for.
    reading, sink = os.pipe()
    subprocess.run(["sh", "-c", "exec 3<&0; cat <&3 >/dev/null &"], stdin=reading, check=True)
    adopt_after_first = functools.cache(adopt_orphans)  # that may start a server for the rest

    def run_once(out: int, errors: int) -> int:
        streams = [(os.POSIX_SPAWN_DUP2, out, 1), (os.POSIX_SPAWN_DUP2, errors, 2)]
        _, status = os.waitpid(os.posix_spawn(program, words, os.environ, file_actions=streams), 0)
        with suppress(ChildProcessError):
            while True:
                os.wait()
        adopt_after_first()
        return os.waitstatus_to_exitcode(status)

    def output() -> bytes:
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
            status = run_once(out.fileno(), errors.fileno())
            out.seek(0)
            errors.seek(0)
            if status:
                last = errors.read().decode(errors="replace").strip().rpartition("\n")[2][:300]
                raise CellFailed(f"`{text}` ended with exit status {status}{last and f': {last}'}")
            return out.read()

    def step() -> None:
        if status := run_once(sink, sink):
            output()  # which tells why
            raise CellFailed(f"`{text}` ended with exit status {status}")

    imports_done()
    clock.cpu_seconds = _childrens_cpu_seconds  # type: ignore[assignment]
    is_import = "package" in assignment
    measure(
        Benchmark(
            text,
            step,
            metrics=_childrens_memory,
            output=None if is_import else output,
            is_command=True,
        )
    )


def _childrens_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _childrens_memory() -> Json:
    """Of the largest one. The kernel's count starts from that of the process that starts it."""
    theirs, own = (
        resource.getrusage(who).ru_maxrss / _MAXRSS_PER_MIB
        for who in (resource.RUSAGE_CHILDREN, resource.RUSAGE_SELF)
    )
    hidden = f"it is at most the {own:.0f} MiB of the process that starts it, which hides it"
    return {"peak_host_memory": theirs if theirs > own + 1 else hidden}
