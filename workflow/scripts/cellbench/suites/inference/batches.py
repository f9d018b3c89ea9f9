"""A model's inputs in batches: their layout, and those on which every row is timed."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from cellbench.suite import Json
from cellbench.suites.inference.inputs import spread
from cellbench.suites.inference.samples import Array, Arrays, Samples, load_arrays

Axes = dict[str, int | None]  # each input's batch axis

BATCH = "batch"
EXAMPLE_FILE = "example.npz"
EXPORT_BATCH = 2  # torch.export takes a size of 1 for a constant
_CALIBRATION_SHARE, MOST_CALIBRATED = 4, 64  # one in so many real samples, up to so many


@dataclass(frozen=True)
class Layout:
    axes: Axes
    fixed_batch: int | None  # the only one that the model takes
    # By name, its type and shape. A size is a number, BATCH, or a range such as "5-52".
    inputs: dict[str, Json] = field(default_factory=dict)
    samples: str = ""  # the folder of the real ones
    reading: Json = field(default_factory=dict)  # how its answers are read from its outputs

    def varying_axes(self, name: str) -> list[int]:
        sizes = enumerate(self.inputs[name]["shape"])
        return [axis for axis, size in sizes if isinstance(size, str) and size != BATCH]

    def save(self, folder: str) -> None:
        Path(folder, "layout.json").write_text(json.dumps(vars(self)), "utf-8")

    @classmethod
    def read(cls, folder: str) -> "Layout":
        return cls(**json.loads(Path(folder, "layout.json").read_bytes()))


def calibrating(count: int) -> list[int]:
    """Those of the real samples that calibrate."""
    return spread(count, min(math.ceil(count / _CALIBRATION_SHARE), MOST_CALIBRATED))


class Batches:
    """All the real samples, or the `chosen` ones, in their order. Or else the one example."""

    def __init__(
        self, layout: Layout, example: Arrays, batch: int, chosen: Sequence[int] = ()
    ) -> None:
        self.layout, self._example = layout, example
        self._samples = Samples(layout.samples) if layout.samples else None
        self.count = len(self._samples or ())
        chosen = chosen or range(self.count)
        # The last batch is filled up from the start.
        self._parts = np.resize(chosen, (math.ceil(len(chosen) / batch), batch)).tolist()

    @classmethod
    def read(cls, captured: str, examples: str, batch: int) -> "Batches":
        return cls(Layout.read(captured), load_arrays(Path(examples, EXAMPLE_FILE)), batch)

    def __len__(self) -> int:
        return len(self._parts) or 1

    def __getitem__(self, at: int) -> Arrays:
        if not self._samples:
            return [self._example][at]
        taken = dict(self._example)  # which has the inputs that all samples share
        for name, axis in self.layout.axes.items():
            if axis is not None:
                array = np.moveaxis(self._samples.take(name, self._parts[at]), 0, axis)
                taken[name] = np.ascontiguousarray(array, self.layout.inputs[name]["type"])
        return taken

    def distinct(self) -> tuple[list[int], Array]:
        """The samples that repeat no other, and whether each is judged: none that calibrates is."""
        firsts = self._samples.firsts if self._samples else []
        distinct = [*dict.fromkeys(firsts)]
        return distinct, ~np.isin(distinct, [firsts[at] for at in calibrating(self.count)])

    def one_of_each_shape(self) -> list[int]:
        """A runtime prepares its kernels for a shape when it first meets it."""
        samples, firsts = self._samples, dict[str, int]()
        names = [name for name in self.layout.axes if self.layout.varying_axes(name)]
        for at, part in enumerate(self._parts if samples else ()):
            sizes = [np.max(samples.shapes(name, part), 0).tolist() for name in names if samples]
            firsts.setdefault(str(sizes), at)
        return [*firsts.values()] or [0]
