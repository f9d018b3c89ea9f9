"""The decoded samples that the built-in engines read: for each mode, inputs and then labels."""

from pathlib import Path

import numpy as np

from cellbench.suites.models.architecture import Array


def array_path(folder: Path, mode: str, index: int) -> Path:
    return folder / f"{mode}{index}.npy"


def save_arrays(folder: Path, mode: str, *arrays: Array) -> None:
    for index, array in enumerate(arrays):
        np.save(array_path(folder, mode, index), np.ascontiguousarray(array))


def open_arrays(folder: Path, mode: str) -> tuple[Array, ...]:
    """Inference reads the training samples, unless it has its own."""
    files = sorted(folder.glob(f"{mode}?.npy")) or sorted(folder.glob("train?.npy"))
    return tuple(np.load(file, mmap_mode="r") for file in files)


def take_batch(arrays: tuple[Array, ...], start: int, size: int) -> tuple[Array, ...]:
    """Past the last sample it goes on with the first."""
    if start + size <= len(arrays[0]):
        return tuple(array[start : start + size] for array in arrays)
    return tuple(array.take(np.arange(start, start + size), 0, mode="wrap") for array in arrays)
