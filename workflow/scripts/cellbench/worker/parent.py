"""Imports a backend once, and forks a measuring process for each of its cells in turn."""

import ctypes
import gc
import importlib
import os
import socket
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

_ADOPT_ORPHANS = 36  # PR_SET_CHILD_SUBREAPER


def fork_cells(descriptor: int, modules: list[str]) -> int:
    """Returns only in a measuring process, with the descriptor of its channel."""
    usual = gc.get_threshold()
    gc.set_threshold(100_000)  # a quarter of an import goes to the collector
    for module in modules:
        importlib.import_module(module)
    gc.collect()
    gc.set_threshold(*usual)
    # A fork has none of its parent's other threads. A CUDA context always has some.
    if len(list(Path("/proc/self/task").iterdir())) > 1:
        sys.exit("Its imports have started threads, so each cell gets a fresh process.")
    ctypes.CDLL(None).prctl(_ADOPT_ORPHANS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    with socket.socket(fileno=descriptor) as requests:
        while True:
            temporary, given, _, _ = socket.recv_fds(requests, 4096, 3)
            if not given:
                os._exit(0)
            channel, log, news = given
            group = os.posix_spawn("/bin/sh", ["sh", "-c", ""], {}, setpgroup=0)  # as in keeper.py
            if not (pid := os.fork()):
                os.setpgid(0, group)
                os.close(news)
                _settle_in(log, os.fsdecode(temporary))
                return channel
            os.setpgid(pid, group)  # before the group's leader is reaped
            os.close(channel)
            os.close(log)
            _reap(pid, news)


def _settle_in(log: int, temporary: str) -> None:
    with suppress(OSError):  # if memory runs out, the kernel ends it and nothing else
        Path("/proc/self/oom_score_adj").write_text("1000")
    for stream in (1, 2):
        os.dup2(log, stream)
    os.close(log)
    os.environ.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP"), temporary))
    tempfile.tempdir = None


def _reap(measuring_pid: int, news: int) -> None:
    """Tells its id, then its exit status, and hangs up once none of its descendants is left."""
    os.write(news, b"%d\n" % measuring_pid)
    with suppress(ChildProcessError):
        while True:
            pid, status = os.wait()
            if pid == measuring_pid:
                os.write(news, b"%d\n" % os.waitstatus_to_exitcode(status))
    os.close(news)
