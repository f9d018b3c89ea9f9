"""Real inputs as the model takes them, in one file. Each may have a size of its own."""

import hashlib
import json
import math
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]

PIXELS = "pixel_values"  # it serves a model's only input, whatever that is named
PIXEL_MASK, TOKEN_TYPES = "pixel_mask", "token_type_ids"
_INDEX, _VALUES = "samples.json", "samples.bin"


def write_samples(
    folder: str, samples: Iterable[Arrays], places: list[int], given: int, padding: dict[str, int]
) -> None:
    """`places` are theirs among the `given` ones. `padding` is 0 for an input that it lacks."""
    entries: list[dict[str, object]] = []
    firsts, seen = list[int](), dict[bytes, int]()
    with Path(folder, _VALUES).open("wb") as file:
        for sample in samples:
            entries.append({})
            checksum = hashlib.sha256()
            for name, array in sample.items():
                entries[-1][name] = (file.tell(), array.dtype.str, array.shape)
                file.write(content := array.tobytes())
                checksum.update(content)
            firsts.append(seen.setdefault(checksum.digest(), len(firsts)))
    index = {"entries": entries, "places": places, "given": given, "padding": padding}
    Path(folder, _INDEX).write_text(json.dumps(index | {"firsts": firsts}), "utf-8")


class Samples:
    """They are read and not mapped, or they would count as the runtime's memory."""

    def __init__(self, folder: str) -> None:
        index = json.loads(Path(folder, _INDEX).read_bytes())
        self._entries, self._padding = index["entries"], index["padding"]
        self.places: list[int] = index["places"]
        self.given: int = index["given"]
        self.firsts: list[int] = index["firsts"]  # for each, the first sample that equals it
        self.names: list[str] = [*self._entries[0]]
        self._file = Path(folder, _VALUES)

    def __len__(self) -> int:
        return len(self._entries)

    def shapes(self, name: str, chosen: Iterable[int]) -> list[list[int]]:
        name = name if name in self.names else PIXELS
        return [self._entries[at][name][2] for at in chosen]

    def take(self, name: str, chosen: Sequence[int]) -> Array:
        """With the samples first, each padded to the largest of them."""
        name = name if name in self.names else PIXELS
        largest = map(max, zip(*self.shapes(name, chosen), strict=True))
        kind = np.dtype(self._entries[0][name][1])
        batch = np.full((len(chosen), *largest), self._padding.get(name, 0), kind)
        with self._file.open("rb", buffering=0) as file:
            for row, at in enumerate(chosen):
                start, _, shape = self._entries[at][name]
                content = os.pread(file.fileno(), kind.itemsize * math.prod(shape), start)
                place: Any = (row, *map(slice, shape))
                batch[place] = np.frombuffer(content, kind).reshape(shape)
        return batch


def save_arrays(file: Path, arrays: dict[Any, Array]) -> None:
    """With a prefix, since an input may have the name of one of savez's own arguments."""
    named: dict[str, Any] = {f"_{name}": array for name, array in arrays.items()}
    np.savez(file, **named)


def load_arrays(file: Path) -> Arrays:
    with np.load(file) as arrays:
        return {name[1:]: array for name, array in arrays.items()}
