from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.core.cell import NAME_PATTERN, Cell

names = st.from_regex(NAME_PATTERN, fullmatch=True)


def test_path_follows_the_layout():
    cell = Cell("rgb@workers8", "pillow_cpu", "Resize", 137, 32)
    assert str(cell.path) == "rgb@workers8/pillow_cpu/Resize/seed137/batch32.json"


@given(names, names, names, st.integers(0, 2**32 - 1), st.integers(1, 10**9))
def test_a_path_names_its_cell_under_any_folder(family, implementation, recipe, seed, batch):
    cell = Cell(family, implementation, recipe, seed, batch)
    assert Cell.from_path(Path("/some where") / cell.path) == cell


@pytest.mark.parametrize(
    "ending",
    ["seed01/batch2.json", "seed1/batch0.json", "seed-1/batch2.json", "seed4294967296/batch2.json"],
)
def test_a_cell_has_one_spelling(ending):
    assert Cell.from_path(Path("rgb/a/b") / ending) is None
