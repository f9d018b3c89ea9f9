"""Having done a row's imports, it forks a measuring process for each of its cells in turn."""

import atexit
import ctypes
import os
import signal
import socket
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

from cellbench.worker.channel import CellFailed, Channel
from cellbench.worker.messages import ImportsDone

_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER


def fork_cells(requests: Channel, own_files: set[str]) -> Channel | None:
    """Returns in each measuring process with its channel, and at last here with none."""
    users_handler = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    refuse_what_forks_would_share(own_files)
    adopt_orphans()
    requests.tell(ImportsDone())
    while True:
        temporary, given, _, _ = socket.recv_fds(requests.connection, 4096, 3)
        if not given:
            return None
        channel, log, news = given
        group = os.posix_spawn("/bin/sh", ["sh", "-c", ""], {}, setpgroup=0)  # as in keeper.py
        if not (pid := os.fork()):
            os.setpgid(0, group)
            os.close(news)
            requests.connection.close()
            signal.signal(signal.SIGCHLD, users_handler or signal.SIG_DFL)
            _settle_in(log, os.fsdecode(temporary))
            os.set_inheritable(channel, False)
            return Channel(socket.socket(fileno=channel))
        os.setpgid(pid, group)  # before the group's leader is reaped
        os.close(channel)
        os.close(log)
        _reap(pid, news)


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def open_files() -> set[str]:
    """With the memory that is shared, and can be written."""
    targets = (os.path.realpath(link) for link in Path("/proc/self/fd").glob("*") if link.exists())
    maps = (
        line for file in Path("/proc/self").glob("maps") for line in file.read_bytes().splitlines()
    )
    shared = (os.fsdecode(line.split(maxsplit=5)[-1]) for line in maps if b" rw-s " in line)
    return {*targets, *shared} - {"/dev/null", "/dev/urandom"}


def refuse_what_forks_would_share(own_files: set[str]) -> None:
    """Threads that expect a fork, as NumPy's do, end before it and start again after it."""
    with suppress(ChildProcessError):
        os.waitpid(-1, os.WNOHANG)
        raise CellFailed("its imports have started a process")
    if not (pid := os.fork()):
        os._exit(0)
    os.waitpid(pid, 0)
    if max(threading.active_count(), len(list(Path("/proc/self/task").glob("*")))) > 1:
        raise CellFailed("its imports have started threads")
    if shared := open_files() - own_files:
        raise CellFailed(f"its imports have left {min(shared)} open")


def _settle_in(log: int, temporary: str) -> None:
    with suppress(OSError):  # if memory runs out, the kernel ends it and nothing else
        Path("/proc/self/oom_score_adj").write_text("1000")
    for stream in (1, 2):
        os.dup2(log, stream)
    os.close(log)
    os.environ.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary))
    tempfile.tempdir = None
    atexit._clear()  # those of the imports would take away what the next cell needs


def _reap(measuring_pid: int, news: int) -> None:
    """Tells its id, then its exit status, and hangs up once none of its descendants is left."""
    os.write(news, b"%d\n" % measuring_pid)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == measuring_pid:
                os.write(news, b"%d\n" % os.waitstatus_to_exitcode(status))
    os.close(news)
