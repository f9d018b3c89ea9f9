"""Ends a process when the one that started it ends, however that ends.

The starter holds a file's lock, which the kernel drops with it. The other waits for that lock.
"""

import fcntl
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

import psutil

from cellbench.storage.lock import file_lock

_VARIABLE = "CELLBENCH_LIFELINE"


@contextmanager
def held(file: Path) -> Iterator[None]:
    """For the processes that this one starts meanwhile."""
    with file_lock(file, "the run"):
        os.environ[_VARIABLE] = str(file.absolute())
        try:
            yield
        finally:
            del os.environ[_VARIABLE]
            file.unlink(missing_ok=True)


def follow() -> None:
    """From now on, this process gets SIGTERM once its starter lets go."""

    def wait(file: str) -> None:
        with suppress(FileNotFoundError), Path(file).open("rb") as line:
            fcntl.flock(line, fcntl.LOCK_SH)
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    if file := os.environ.pop(_VARIABLE, ""):
        threading.Thread(target=wait, args=[file], daemon=True).start()


def call_on_sigterm(action: Callable[[], None]) -> None:
    """In a thread, since it may need a lock that the interrupted code holds."""
    signal.signal(signal.SIGTERM, lambda *_: threading.Thread(target=action, daemon=True).start())


class Terminated(KeyboardInterrupt):
    """As after Ctrl-C, what is under way is dropped, and all clean-ups run."""

    exit_status = 128 + signal.SIGTERM


def end_on_sigterm() -> None:
    """With all that it has started, such as a build. A keeper has its own group, and own way."""

    def end(*_: object) -> NoReturn:
        signal.signal(signal.SIGTERM, lambda *_: None)  # a second must not cut the clean-up short
        for child in psutil.Process().children(recursive=True):
            with suppress(psutil.Error, ProcessLookupError):
                if os.getpgid(child.pid) == os.getpgrp():
                    child.terminate()
        raise Terminated

    signal.signal(signal.SIGTERM, end)
