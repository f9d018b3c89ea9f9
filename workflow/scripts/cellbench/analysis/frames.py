"""Rows as a table. A user's path need not be UTF-8, and all text in a table must be."""

from collections.abc import Iterable

import pandas as pd

from cellbench.core.spec import Json


def as_frame(rows: Iterable[Json], columns: list[str] | None = None) -> pd.DataFrame:
    escaped = [{key: _escape(value) for key, value in row.items()} for row in rows]
    return pd.DataFrame(escaped, columns=columns)


def _escape(value: object) -> object:
    return value.encode(errors="backslashreplace").decode() if isinstance(value, str) else value
