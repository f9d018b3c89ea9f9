"""What each family's data module provides, and the reading of tables that they share."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from cellbench.suites.models.architecture import Array

if TYPE_CHECKING:  # every job looks the data up, and few read a table
    import pandas as pd

STAND_IN_SEED = 42


class BadData(Exception):
    """Names the file and the place, and says what is wrong there."""


@dataclass(frozen=True)
class Source:
    title: str
    address: str | None
    sha256: str | None
    train: str  # paths from the data root
    test: str
    # Each takes the family's settings first. The first two write the files below a data root.
    generate: Callable[[Any, Path], None]
    convert: Callable[[Any, Path, Path], None]
    # From a data root into a folder of arrays. Returns what the data decides about the model.
    decode: Callable[[Any, Path, Path], dict[str, int]]
    takes_folders: bool = False  # as its raw data


def read_table(path: Path, **options: Any) -> "pd.DataFrame":
    import pandas as pd

    with path.open("rb") as file:
        compression = {b"\x1f\x8b": "gzip", b"PK": "zip"}.get(file.read(2))
    options |= {"compression": compression, "encoding": "utf-8-sig", "index_col": False}
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            table: pd.DataFrame = pd.read_csv(path, **options)
    except (ValueError, OSError, EOFError) as error:
        reason = re.sub(r".*C error: ", "", str(error).strip())
        raise BadData(f"{path} is no comma-separated table: {reason}") from None
    return table


def as_numbers(table: "pd.DataFrame", path: Path, columns: int) -> Array:
    import pandas as pd

    if table.shape[1] != columns or table.empty:
        raise BadData(
            f"{path} has {len(table):,} rows of {table.shape[1]} values, not of {columns}"
        )
    numbers: Array = table.apply(pd.to_numeric, errors="coerce").to_numpy(np.float32)
    if not (is_finite := np.isfinite(numbers)).all():
        row, column = np.unravel_index(is_finite.argmin(), is_finite.shape)
        raise BadData(f"{path}, data row {row + 1}, column {column + 1}: is no finite number")
    return numbers


def new_file(root: Path, name: str) -> Path:
    (root / name).parent.mkdir(parents=True, exist_ok=True)
    return root / name
