"""File locks. The kernel drops them with their holder, so none is ever left stale."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

# Not under TMPDIR, which differs between users and between Snakemake's jobs.
_MACHINE_LOCK = "/tmp/cellbench.lock"


def machine_lock_path() -> Path:
    return Path(os.environ.get("CELLBENCH_LOCK") or _MACHINE_LOCK)


def is_measuring() -> bool:
    """Whether any job on this machine holds its lock exclusively."""
    descriptor = _open(machine_lock_path())
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def machine_lock(*, exclusive: bool) -> AbstractContextManager[int]:
    """Exclusive while measuring and shared for other work, so nothing runs beside a cell."""
    holder = "another cellbench job on this machine"
    return file_lock(machine_lock_path(), holder, exclusive=exclusive)


@contextmanager
def file_lock(path: Path, holder: str, *, exclusive: bool = True) -> Iterator[int]:
    """Wait for the lock, and yield its descriptor. A child that inherits it holds it too."""
    descriptor = _open(path)
    mode = fcntl.LOCK_EX if exclusive else fcntl.LOCK_SH
    try:
        try:
            fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for {holder} (lock: {path})", file=sys.stderr, flush=True)
            fcntl.flock(descriptor, mode)
        yield descriptor
    finally:
        os.close(descriptor)


def _open(path: Path) -> int:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Linux refuses O_CREAT on another user's file in /tmp, so creating is a step of its own.
    with suppress(FileExistsError):
        os.close(os.open(path, os.O_CREAT | os.O_EXCL))
        path.chmod(0o666)
    # NFS gives an exclusive lock only on a file that is open for writing.
    return os.open(path, os.O_RDWR if os.access(path, os.W_OK) else os.O_RDONLY)
