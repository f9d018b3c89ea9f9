import pytest

from cellbench.measure.bending import find_bend


@pytest.mark.parametrize(
    ("bends", "waits", "found", "trials"),
    [
        ([1.1], False, None, 1),
        ([0.9], False, None, 1),
        ([0.9] * 5, True, 0.9, 5),
        ([0.5, 1.0, 0.6, 0.7, 0.6, 0.6], False, 0.6, 6),
        ([2.0] * 5, False, 2.0, 5),
        ([0.5, 1.0, 1.0], True, None, 3),
        ([0.5, 2.0, 0.5, 2.0], True, None, 4),
    ],
)
def test_only_a_difference_that_keeps_to_one_side_is_a_bend(bends, waits, found, trials):
    left = iter([*bends, "one too many"])
    assert find_bend(left.__next__, waits=waits) == found
    assert len(bends) + 1 - len(list(left)) == trials
