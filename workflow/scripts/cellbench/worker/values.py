"""Sums up a step's value, so that two processes' can be compared. It imports no array library."""

import hashlib
import math
import numbers
import statistics
from collections.abc import Mapping, Set
from enum import Enum
from typing import Any

from cellbench.core.spec import Json

_MOST_PARTS, _DEEPEST, _KEPT_FLOATS = 200_000, 40, 256
_TOLERANCES = {8: 1e-9, 4: 1e-4, 2: 2e-2}  # by the bytes of a float
_BY_THEIR_TEXT = ("datetime", "decimal", "fractions", "pathlib", "uuid", "ipaddress", "re")


class _Unknown(Exception):
    """Why a value cannot be compared."""


def summarise(value: object) -> Json:
    """A hash of all but its floats, and some of those; or else `unknown`, with why."""
    summary = _Summary()
    try:
        summary.add(value, 0)
    except Exception as error:  # the user's own methods run here
        return {
            "unknown": str(error)
            if isinstance(error, _Unknown)
            else f"it cannot be read ({error!r})"
        }
    floats = summary.floats
    if len(floats) > _KEPT_FLOATS:
        floats = [*floats[:: math.ceil(len(floats) / _KEPT_FLOATS)], _sum(floats)]
    return {
        "exact": summary.checksum.hexdigest()[:16],
        "floats": floats,
        "tolerance": summary.tolerance,
    }


def difference(one: Json, other: Json) -> str | None:
    """Of two summaries that are known. None if they agree."""
    if one["exact"] != other["exact"] or len(one["floats"]) != len(other["floats"]):
        return "they differ in more than their floats"
    tolerance = max(one["tolerance"], other["tolerance"])
    scale = statistics.median(map(abs, one["floats"] or [0]))
    for first, second in zip(one["floats"], other["floats"], strict=True):
        if not math.isclose(first, second, rel_tol=tolerance, abs_tol=tolerance * scale):
            return f"a float was {first:.9g}, and is now {second:.9g}"
    return None


def _sum(floats: list[float]) -> float:
    """It covers those that are not kept, and their order."""
    return math.fsum(abs(one) / len(floats) * (1 + at % 7) / 7 for at, one in enumerate(floats))


class _Summary:
    def __init__(self) -> None:
        self.checksum, self.floats = hashlib.sha256(), list[float]()
        self.tolerance, self._parts = _TOLERANCES[8], 0

    def add(self, value: Any, depth: int) -> None:
        self._parts += 1
        if self._parts > _MOST_PARTS or depth > _DEEPEST:
            raise _Unknown("it is too large, or holds itself")
        kind = type(value)
        if isinstance(value, float) and math.isfinite(value):
            self._note("float")
            self.floats.append(float(value))
        elif isinstance(value, bytes | bytearray):
            self._note(len(value))
            self.checksum.update(value)
        elif hasattr(value, "dtype") and hasattr(value, "shape"):
            self._add_array(value, depth)
        elif (
            value is None
            or isinstance(value, str | Enum | numbers.Number | range)
            or kind.__module__ in _BY_THEIR_TEXT
        ):
            self._note(value)
        else:
            self._note(kind.__name__)
            for part in self._parts_of(value):
                self.add(part, depth + 1)
            self._note(")")

    def _parts_of(self, value: Any) -> list[Any]:
        if isinstance(value, Mapping):
            return sorted(value.items(), key=lambda item: repr(item[0]))
        if isinstance(value, Set):
            return sorted(value, key=repr)
        if isinstance(value, list | tuple):
            return list(value)
        slots = [name for kind in type(value).__mro__ for name in vars(kind).get("__slots__", ())]
        fields = {name: getattr(value, name, None) for name in slots if not name.startswith("__")}
        fields |= getattr(value, "__dict__", {})
        # Private fields may rightly change from one commit to the next.
        public = {name: part for name, part in fields.items() if not name.startswith("_")}
        if callable(value) or not public:
            raise _Unknown(f"it holds a {type(value).__name__}, which has no public fields")
        return sorted(public.items())

    def _add_array(self, value: Any, depth: int) -> None:
        import numpy as np  # which every such library brings

        self._note(tuple(value.shape))
        is_float = "float" in str(value.dtype)
        if is_float:
            self.tolerance = max(
                self.tolerance, _TOLERANCES.get(value.dtype.itemsize, _TOLERANCES[2])
            )
        if hasattr(value, "detach"):
            value = value.detach().cpu()
            value = value.float() if is_float and value.dtype.itemsize < 4 else value
        flat = np.asarray(value).reshape(-1)
        if flat.dtype.kind in "Oc":
            self.add(flat.tolist() if flat.dtype.kind == "O" else [flat.real, flat.imag], depth + 1)
        elif is_float:
            # In pieces, as a copy of the whole would count as the benchmark's memory.
            pieces = np.array_split(flat, 1 + flat.size // 2**16)
            means = [float(np.abs(piece.astype(float)).mean()) for piece in pieces if piece.size]
            some = flat[:: max(1, flat.size // _KEPT_FLOATS)].astype(float).tolist()
            self.add([*some, *means], depth + 1)
        else:
            self.checksum.update(np.ascontiguousarray(flat).view(np.uint8).data)

    def _note(self, value: object) -> None:
        text = hex(value) if type(value) is int else repr(value)  # a long int has no repr
        self.checksum.update(text.encode(errors="backslashreplace") + b",")
