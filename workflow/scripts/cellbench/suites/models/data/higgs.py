"""HIGGS, for `dense`: 28 features, then a label of 0 or 1."""

from pathlib import Path

import numpy as np

from cellbench.suites.models.architecture import DENSE_INPUTS, Array
from cellbench.suites.models.data.arrays import save_arrays
from cellbench.suites.models.data.source import (
    STAND_IN_SEED,
    BadData,
    Source,
    as_numbers,
    new_file,
    read_table,
)
from cellbench.suites.models.settings import DenseSettings

_TRAIN, _TEST = "higgs/higgs_train_250k.csv", "higgs/higgs_test.csv"
_PUBLIC_SAMPLES, _STAND_IN_SAMPLES = 250_000, 16_384
_TEST_PART = 22  # the last 500,000 of 11,000,000 rows


def _generate(settings: DenseSettings, root: Path) -> None:
    """Two overlapping clouds. Any sound engine soon reaches the best accuracy, about 93%."""
    random, count = np.random.RandomState(STAND_IN_SEED), settings.samples or _STAND_IN_SAMPLES
    direction = random.normal(size=DENSE_INPUTS)
    direction *= 1.5 / np.linalg.norm(direction)
    for name in (_TRAIN, _TEST):
        labels = random.randint(2, size=(count, 1))
        features = random.normal(size=(count, DENSE_INPUTS)) + (2 * labels - 1) * direction
        _write(root, name, features, labels)


def _convert(settings: DenseSettings, raw: Path, root: Path) -> None:
    rows = _read(raw, label_column=0)
    cut = len(rows) - len(rows) // _TEST_PART
    if cut == len(rows):
        raise BadData(f"{raw} has {len(rows)} rows, and needs {_TEST_PART} or more")
    columns = (rows[:cut, 1 + index].astype(np.float64) for index in range(DENSE_INPUTS))
    mean, deviation = np.transpose([(column.mean(), column.std() or 1) for column in columns])
    kept = min(cut, settings.samples or _PUBLIC_SAMPLES)
    for name, part in ((_TRAIN, rows[:kept]), (_TEST, rows[cut:])):
        _write(root, name, (part[:, 1:] - mean) / deviation, part[:, :1])


def _decode(settings: DenseSettings, root: Path, folder: Path) -> dict[str, int]:
    for mode, name in (("train", _TRAIN), ("infer", _TEST)):
        rows = _read(root / name, label_column=DENSE_INPUTS)
        save_arrays(folder, mode, rows[:, :-1], rows[:, -1:])
    return {}


def _read(path: Path, label_column: int) -> Array:
    rows = as_numbers(read_table(path, header=None), path, DENSE_INPUTS + 1)
    if not (is_label := np.isin(rows[:, label_column], (0, 1))).all():
        raise BadData(
            f"{path}, row {is_label.argmin() + 1}, column {label_column + 1}: is no label of 0 or 1"
        )
    return rows


def _write(root: Path, name: str, features: Array, labels: Array) -> None:
    np.savetxt(new_file(root, name), np.hstack([features, labels]), "%.6g", ",")


SOURCE = Source(
    title="UCI HIGGS",
    address="https://archive.ics.uci.edu/ml/machine-learning-databases/00280/HIGGS.csv.gz",
    sha256="ea302c18164d4e3d916a1e2e83a9a8d07069fa6ebc7771e4c0540d54e593b698",
    train=_TRAIN,
    test=_TEST,
    generate=_generate,
    convert=_convert,
    decode=_decode,
)
