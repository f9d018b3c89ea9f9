"""The inputs on which a model is timed, checked and calibrated, and the files that hold them."""

import json
import math
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from cellbench.suite import CellFailed

Array = np.ndarray[Any, Any]
Arrays = dict[str, Array]
Axes = dict[str, int | None]  # each input's batch axis
Predict = Callable[[Arrays], list[Array]]

EXPORT_BATCH = 2  # torch.export takes a size of 1 for a constant
# The signs and sizes that a branch on the input may test: (mean, shift, spread), as factors.
_VARIANTS = ((1, 0, 1), (-1, 0, 1), (1, 1, 1), (-1, -1, 1), (0, 0, 0.25), (1, 0, 2))
_GENERATED_SAMPLES = 24
_MOST_REAL_SAMPLES = 256
_CALIBRATION_SHARE = 4  # one in so many real samples


@dataclass(frozen=True)
class Layout:
    axes: Axes
    fixed_batch: int | None  # the only one that the model takes

    def save(self, folder: str) -> None:
        Path(folder, "layout.json").write_text(json.dumps(vars(self)), "utf-8")

    @classmethod
    def read(cls, folder: str) -> "Layout":
        return cls(**json.loads(Path(folder, "layout.json").read_bytes()))


def write_calibration(
    folder: str, example: Arrays, layout: Layout, real: str | None, predict: Predict
) -> None:
    """The first is also the input with which the model is exported."""
    batch = layout.fixed_batch or EXPORT_BATCH
    if real:
        batches = list(_real_batches(real, example, layout.axes, batch, is_checked=False))
    else:
        batches = [example, *_generated_batches(example, batch, np.random.default_rng(0))]
    predict(batches[0])
    usable = [batches[0], *(inputs for inputs, _ in _answered(iter(batches[1:]), predict))]
    for at, inputs in enumerate(usable):
        _save(Path(folder, f"calibration{at:04}.npz"), inputs)
    layout.save(folder)


def write_checks(
    folder: str, example: Arrays, captured: str, batch: int, real: str | None, predict: Predict
) -> None:
    """The input that is timed, and others with the reference's outputs."""
    layout, exported = Layout.read(captured), read_calibration(captured)[0]
    if layout.fixed_batch not in (None, batch):
        raise CellFailed(f"its inputs always have a batch of {layout.fixed_batch}")
    if real:
        batches = list(_real_batches(real, example, layout.axes, batch, is_checked=True))
        answered = [(inputs, predict(inputs)) for inputs in batches]
    else:
        predict(example)
        batches = [example]
        answered = _answered(_generated_batches(example, batch, np.random.default_rng(1)), predict)
    _save(Path(folder, "timed.npz"), batches[0])
    for at, (inputs, outputs) in enumerate(answered):
        if not all(np.array_equal(array, exported[name]) for name, array in inputs.items()):
            _save(Path(folder, f"inputs{at:04}.npz"), inputs)
            _save(Path(folder, f"outputs{at:04}.npz"), dict(enumerate(outputs)))


def read_calibration(captured: str) -> list[Arrays]:
    return list(map(_load, sorted(Path(captured).glob("calibration*.npz"))))


def read_timed(examples: str) -> Arrays:
    return _load(Path(examples, "timed.npz"))


def read_checks(examples: str) -> Iterator[tuple[Arrays, list[Array]]]:
    for file in sorted(Path(examples).glob("inputs*.npz")):
        yield _load(file), [*_load(file.with_name(file.name.replace("in", "out", 1))).values()]


def read_real(file: str, names: list[str]) -> Arrays:
    """By the model's names for them, or else in order."""
    try:
        content = np.load(file, allow_pickle=False)
        arrays = {"arr_0": content} if isinstance(content, np.ndarray) else dict(content)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise CellFailed(f"{file} cannot be read ({error}); save it with numpy.savez") from None
    if [*arrays] == [f"arr_{at}" for at in range(len(names))] or len(arrays) == len(names) == 1:
        return dict(zip(names, arrays.values(), strict=True))
    if not arrays.keys() >= {*names}:
        raise CellFailed(f"{file} holds {', '.join(arrays)}; save it with {', '.join(names)}")
    return {name: arrays[name] for name in names}


def _real_batches(
    file: str, example: Arrays, axes: Axes, batch: int, *, is_checked: bool
) -> Iterator[Arrays]:
    """The samples that calibrate are never among those that are checked."""
    arrays = read_real(file, [*example])
    for name, array in arrays.items():
        wanted = example[name]
        if array.ndim != wanted.ndim or (array.dtype.kind == "f") != (wanted.dtype.kind == "f"):
            raise CellFailed(
                f"in {file}, {name} is {array.dtype} {list(array.shape)}; save it like the "
                f"model's {wanted.dtype} {list(wanted.shape)}, with the samples first"
            )
    counts = {len(arrays[name]) for name, axis in axes.items() if axis is not None}
    if len(counts) != 1 or min(counts) < 2:
        raise CellFailed(f"in {file}, give each input the same number of samples, at least 2")
    every = np.arange(min(*counts, _MOST_REAL_SAMPLES))
    chosen = every[(every % _CALIBRATION_SHARE > 0) == is_checked]
    for part in np.resize(chosen, (math.ceil(len(chosen) / batch), batch)):
        yield {
            name: np.array(
                array if (axis := axes[name]) is None else np.moveaxis(array[part], 0, axis),
                example[name].dtype,
                order="C",
            )
            for name, array in arrays.items()
        }


def _generated_batches(
    example: Arrays, batch: int, random: np.random.Generator
) -> Iterator[Arrays]:
    for at in range(max(len(_VARIANTS), math.ceil(_GENERATED_SAMPLES / batch))):
        yield {name: _vary(name, array, at, random) for name, array in example.items()}


def _vary(name: str, array: Array, at: int, random: np.random.Generator) -> Array:
    if "mask" in name.lower() and array.ndim == 2 and (array == 1).all():
        padded = array.copy()
        padded[:, 1 + random.integers(array.shape[1]) :] = 0
        return padded if at % 2 else array
    if array.dtype.kind != "f" or not array.size:  # values that are known to be allowed
        return np.asarray(random.choice(array.ravel(), array.shape)) if array.size else array
    mean, shift, spread = _VARIANTS[at % len(_VARIANTS)]
    noise = shift + spread * random.standard_normal(array.shape)
    return np.asarray(mean * array.mean() + (array.std() or 1) * noise, array.dtype)


def _answered(batches: Iterator[Arrays], predict: Predict) -> list[tuple[Arrays, list[Array]]]:
    """A generated input may be none that the model is meant for."""
    answered = []
    for inputs in batches:
        try:
            outputs = predict(inputs)
        except Exception:  # the user's own code runs here
            continue
        if not any(np.isnan(output).any() for output in outputs):
            answered.append((inputs, outputs))
    return answered


def _save(file: Path, arrays: dict[Any, Array]) -> None:
    """With a prefix, since an input may have the name of one of savez's own arguments."""
    named: dict[str, Any] = {f"_{name}": array for name, array in arrays.items()}
    np.savez(file, **named)


def _load(file: Path) -> Arrays:
    with np.load(file) as arrays:
        return {name[1:]: array for name, array in arrays.items()}
