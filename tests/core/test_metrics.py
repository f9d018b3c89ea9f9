import pytest

from cellbench.core.metrics import describe_change, describe_quantity


@pytest.mark.parametrize(
    ("value", "unit", "words"),
    [
        (4.3e-5, "ms", "43 ns"),
        (3e-7, "ms", "0.3 ns"),
        (0.0123, "ms", "12.3 µs"),
        (0.9996, "ms", "1 ms"),
        (2500, "ms", "2,500 ms"),
        (0, "ms", "0 ms"),
        (2e-6, "J/sample", "2 µJ/sample"),
        (0.5, "MiB", "0.5 MiB"),
        (None, "ms", "missing"),
    ],
)
def test_a_quantity_is_given_in_a_fitting_unit(value, unit, words):
    assert describe_quantity(value, unit) == words


@pytest.mark.parametrize(
    ("before", "after", "words"),
    [
        (4.3e-5, 8.6e-5, "43 → 86 ns"),
        (0.9, 1.8, "900 µs → 1.8 ms"),
        (2, None, "2 ms → missing"),
        (None, 2, "missing → 2 ms"),
    ],
)
def test_a_change_names_a_shared_unit_once(before, after, words):
    assert describe_change(before, after, "ms") == words
