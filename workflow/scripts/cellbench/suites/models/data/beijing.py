"""Beijing PM2.5, for `lstm`: a window of hourly rows predicts the next hour's last column."""

from pathlib import Path

import numpy as np
import pandas as pd

from cellbench.suites.models.architecture import LSTM_INPUTS, Array
from cellbench.suites.models.data.arrays import save_arrays
from cellbench.suites.models.data.source import (
    STAND_IN_SEED,
    BadData,
    Source,
    as_numbers,
    new_file,
    read_table,
)
from cellbench.suites.models.settings import LstmSettings

_FILE = "beijing_pm25/beijing_pm25_forecasting.csv"
_KEPT = ["year", "month", "day", "hour", "DEWP", "TEMP", "PRES", "Iws", "Is", "Ir"]
_WINDS = ["NE", "NW", "SE", "cv"]
_STAND_IN_SAMPLES = 8192


def _generate(settings: LstmSettings, root: Path) -> None:
    """A daily and a slower wave under noise. Every column varies, as a driver may drop others."""
    random = np.random.RandomState(STAND_IN_SEED)
    count = (settings.samples or _STAND_IN_SAMPLES) + settings.past
    times = pd.date_range("2010-12-31 22:00", periods=count, freq="h")
    waves = np.sin(2 * np.pi * np.arange(count) / 24) + np.sin(np.arange(count) / 17)
    table = pd.DataFrame({name: getattr(times, name) for name in _KEPT[:4]})
    for name in _KEPT[4:]:
        table[name] = random.normal(size=count) + random.uniform(-1, 1) * waves
    table["cbwd"] = np.resize(random.permutation(_WINDS * 25), count)
    table["pm2.5"] = 3 + waves + 0.1 * random.normal(size=count)
    _write(table, root / _FILE, root)


def _convert(settings: LstmSettings, raw: Path, root: Path) -> None:
    table = read_table(raw, nrows=settings.samples and settings.samples + settings.past)
    spellings = {name.lower(): name for name in [*_KEPT, "cbwd", "pm2.5"]}
    table = table.rename(columns=lambda name: spellings.get(name.strip().lower(), name))
    if absent := [name for name in spellings.values() if name not in table]:
        raise BadData(f"{raw}, line 1: lacks the column(s) {', '.join(absent)}")
    if not (is_known := table["cbwd"].isin(_WINDS)).all():
        raise BadData(
            f"{raw}, data row {is_known.argmin() + 1}: cbwd is none of {', '.join(_WINDS)}"
        )
    _write(table, raw, root)


def _write(raw: pd.DataFrame, origin: Path, root: Path) -> None:
    table = raw[_KEPT].copy()
    for wind in _WINDS:
        table[f"cbwd_{wind}"] = (raw["cbwd"] == wind).astype(int)
    target = pd.to_numeric(raw["pm2.5"], errors="coerce")
    if (is_text := target.isna() & raw["pm2.5"].notna()).any():
        raise BadData(f"{origin}, data row {is_text.argmax() + 1}: pm2.5 is no number")
    table["pm2_5"] = target.interpolate(limit_direction="both")
    as_numbers(table, origin, LSTM_INPUTS)
    table.to_csv(new_file(root, _FILE), index=False, float_format="%.6g", lineterminator="\n")


def read_rows(path: Path) -> Array:
    return as_numbers(read_table(path), path, LSTM_INPUTS)


def _decode(settings: LstmSettings, root: Path, folder: Path) -> dict[str, int]:
    """Training sees standardised inputs, inference raw ones, and the label stays raw."""
    rows, past = read_rows(root / _FILE), settings.past
    if len(rows) <= past:
        raise BadData(f"{root / _FILE} has {len(rows)} rows, too few for a window of {past}")
    exact = rows.astype(np.float64)
    scaled = (exact - exact.mean(0)) / np.where(exact.std(0) > 0, exact.std(0), 1)
    for mode, inputs in (("train", scaled.astype(np.float32)), ("infer", rows)):
        windows = np.lib.stride_tricks.sliding_window_view(inputs[:-1], past, axis=0)
        save_arrays(folder, mode, windows.swapaxes(1, 2), rows[past:, -1:])
    return {"inputs": LSTM_INPUTS}


SOURCE = Source(
    title="UCI Beijing PM2.5",
    address="https://archive.ics.uci.edu/ml/machine-learning-databases/00381/"
    "PRSA_data_2010.1.1-2014.12.31.csv",
    sha256=None,
    train=_FILE,
    test=_FILE,
    generate=_generate,
    convert=_convert,
    decode=_decode,
)
