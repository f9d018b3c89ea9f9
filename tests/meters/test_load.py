import pytest

from cellbench.meters.load import LoadSnapshot, load_between


@pytest.mark.parametrize(
    ("unused", "own", "kernel", "share"),
    [(500, 1500, 0, 0), (0, 1000, 0, 0.5), (700, 1000, 100, 0.1)],
)
def test_foreign_load_is_what_went_to_other_programs(unused, own, kernel, share):
    load = load_between(
        LoadSnapshot(0, 2, 0, 0, 3, 0), LoadSnapshot(1000, 2, unused, own, 3, kernel)
    )
    assert load.foreign_share == pytest.approx(share, abs=1e-4)
    assert load.kernel_share == kernel / 2000
