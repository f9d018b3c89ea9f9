"""What can be told of a batch, whatever it is made of."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

_DEEPEST = 5
_MOST_FIELDS_OF_ONE_SHAPE = 3  # more are likelier a list of samples
_PLAIN = (str, bytes, int, float, type(None))


def leaves(batch: Any, depth: int = 0) -> Iterator[Any]:
    """Its arrays and plain values."""
    if hasattr(batch, "shape") or isinstance(batch, _PLAIN) or depth == _DEEPEST:
        yield batch
        return
    parts = batch.values() if isinstance(batch, Mapping) else batch
    if not isinstance(batch, (Mapping, list, tuple)):
        slots = (getattr(batch, name, None) for name in getattr(batch, "__slots__", ()))
        parts = [*getattr(batch, "__dict__", {}).values(), *slots] or [repr(batch)]
    for part in parts:
        yield from leaves(part, depth + 1)


def count_samples(batch: Any) -> int | None:
    """The length of the first axis, where all its arrays agree in that."""
    shapes = [tuple(leaf.shape) for leaf in leaves(batch) if len(getattr(leaf, "shape", ()))]
    lengths = {shape[0] for shape in shapes}
    may_be_samples = isinstance(batch, list) and len(shapes) > _MOST_FIELDS_OF_ONE_SHAPE
    return int(lengths.pop()) if len(lengths) == 1 and not may_be_samples else None


def size_bytes(batch: Any) -> int:
    return sum(getattr(leaf, "nbytes", 0) for leaf in leaves(batch))


def fingerprint(batch: Any) -> str:
    checksum = hashlib.sha256()
    for leaf in leaves(batch):
        checksum.update(_content(leaf))
    return checksum.hexdigest()


def _content(leaf: Any) -> bytes:
    with suppress(Exception):  # such as a sparse tensor, whose text must do
        array = leaf.detach().cpu().double().numpy() if hasattr(leaf, "detach") else leaf
        return bytes(array.tobytes()) + repr(array.shape).encode()
    return re.sub(r" at 0x\w+", "", repr(leaf)).encode(errors="backslashreplace")
