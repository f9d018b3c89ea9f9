import pytest

from cellbench.meters.load import LoadSnapshot, foreign_share


@pytest.mark.parametrize(
    ("unused", "own", "share"), [(500, 1500, 0), (0, 1000, 0.5), (700, 1100, 0.1)]
)
def test_foreign_load_is_what_neither_idled_nor_went_to_the_cell(unused, own, share):
    before, after = LoadSnapshot(0, 2, 0, 0, 3), LoadSnapshot(1000, 2, unused, own, 3)
    assert foreign_share(before, after) == pytest.approx(share, abs=1e-4)
