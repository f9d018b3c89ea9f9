"""What the latest run asked of a family, stored beside its cells.

With it, tables can tell a missing cell from an unsupported one with no config or backend.
"""

import functools
import json
from dataclasses import asdict, dataclass, field

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput
from cellbench.core.spec import Json
from cellbench.core.store import Store
from cellbench.core.studies import study_of

_FORMAT = 1


@dataclass(frozen=True)
class Pair:
    implementation: str
    recipe: str
    cells: list[list[int]]  # each a seed and a batch
    unsupported: str | None


@dataclass(frozen=True)
class Census:
    pairs: list[Pair] = field(default_factory=list)
    subjects: dict[str, str] = field(default_factory=dict)  # subject_name → digest
    left_out: dict[str, str] = field(default_factory=dict)  # data file → why
    device: str = ""
    model_rate: float | None = None
    recipes: dict[str, str] = field(default_factory=dict)  # recipe → digest
    suite: str = "augment"
    data: str = ""
    gate_limits: dict[str, float] = field(default_factory=dict)
    searches: dict[str, int] = field(default_factory=dict)  # the first attempt's path → ceiling
    plans: list[Json] = field(default_factory=list)  # each a PairPlan

    def cells(self, family: str) -> list[Cell]:
        return [
            Cell(family, pair.implementation, pair.recipe, seed, batch)
            for pair in self.pairs
            for seed, batch in pair.cells
        ]

    def position(self, cell: Cell) -> int:
        """Sorts cells as the config listed them, and others last."""
        return self._positions.get(cell.pair, len(self.pairs))

    @functools.cached_property
    def _positions(self) -> dict[tuple[str, str], int]:
        return {(pair.implementation, pair.recipe): at for at, pair in enumerate(self.pairs)}


def subject_name(cell: Cell, suite: str) -> str:
    """Cells with one such name have one subject. A function or a study brings its own code."""
    has_its_own = cell.is_pair or suite == "custom" or (suite == "models" and study_of(cell.recipe))
    return "/".join(cell.pair) if has_its_own else cell.implementation


def write_census(store: Store, family: str, census: Census) -> None:
    replace_file(store.census_path(family), encode_json({"format": _FORMAT, **asdict(census)}))


def read_census(store: Store, family: str) -> Census:
    """An empty census where there is none, as when cells were copied alone."""
    path = store.census_path(family)
    try:
        content = json.loads(path.read_bytes())
        if content.pop("format") > _FORMAT:
            raise BadInput(f"{path} was written by a newer cellbench. Upgrade to read it.")
        return Census(**{**content, "pairs": [Pair(**pair) for pair in content["pairs"]]})
    except FileNotFoundError:
        return Census()
    except (ValueError, KeyError, TypeError):
        raise BadInput(f"{path} is damaged. Delete it: the next run writes it again.") from None
