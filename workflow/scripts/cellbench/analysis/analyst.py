"""How a suite's results are analysed. A suite changes this in its `Report`."""

import functools
import pkgutil
from collections.abc import Iterable
from typing import ClassVar

import pandas as pd

from cellbench.core.cell import base_name
from cellbench.core.errors import say
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.plan.suites import describe_fault, registry, suite_of


class Analyst:
    ranks_recipes_together: ClassVar[bool] = False  # at each batch size; or else round by round
    names_data: ClassVar[bool] = False  # in each title

    def gates(
        self, records: list[Record], current: list[Record], limits: dict[str, float]
    ) -> Iterable[Json]:
        """Those that no cell can decide alone. `current` are the records of the latest code."""
        return ()

    def may_win(self, records: list[Record], view: dict[str, float]) -> bool:
        """Of one row's seeds. One that may not is shown, but has no place in the ranking."""
        return True

    def in_doubt(self, rows: dict[str, list[Record]], view: dict[str, float]) -> list[str]:
        """Of a contest's rows, the fastest first: those that need seeds for the suite's answer."""
        return []

    def annotate(self, summary: pd.DataFrame, view: dict[str, float]) -> None:
        """Fills the suite's `summary_columns`."""


def analyst_of(family: str) -> Analyst:
    return _load(registry().owners.get(base_name(family), ""), suite_of(family).report)


@functools.cache
def _load(suite: str, target: str) -> Analyst:
    try:
        found: Analyst = pkgutil.resolve_name(target)() if target else Analyst()
    except Exception as error:
        say(f"Warning: {describe_fault(suite, error)}.")
        return Analyst()
    return found
