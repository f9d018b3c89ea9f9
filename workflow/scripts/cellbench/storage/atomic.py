"""Writes that leave a whole file or none, whenever the process dies or the disk fills."""

import errno
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_NO_HARD_LINKS = (errno.EPERM, errno.EOPNOTSUPP, errno.ENOSYS)


def encode_json(value: object) -> bytes:
    return (json.dumps(value, indent=1, allow_nan=False) + "\n").encode()


def replace_file(path: Path, content: bytes) -> None:
    with _staged(path, content) as staged:
        staged.replace(path)


def create_file(path: Path, content: bytes) -> None:
    """Raises FileExistsError, and changes nothing, if the path is taken."""
    with _staged(path, content) as staged:
        try:
            os.link(staged, path)
        except OSError as error:
            if error.errno not in _NO_HARD_LINKS:
                raise
            if os.path.lexists(path):
                raise FileExistsError(errno.EEXIST, "File exists", str(path)) from None
            staged.rename(path)


@contextmanager
def _staged(path: Path, content: bytes) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{os.urandom(8).hex()}.partial")
    try:
        try:
            with staged.open("xb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(path)) from None
        yield staged
    finally:
        staged.unlink(missing_ok=True)
