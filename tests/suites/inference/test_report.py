"""Which rows need more seeds under a limit of 20 ms."""

import pytest

from cellbench.suites.inference.report import InferenceReport
from support.records import make_record

FITS, TOO_SLOW, OPEN = [0.010] * 40, [0.030] * 40, [0.010] * 38 + [0.030] * 2


@pytest.mark.parametrize(
    ("steps", "seeds", "expected"),
    [
        ([FITS, FITS, OPEN], 1, ["a", "b"]),
        ([FITS, FITS, OPEN], 3, []),
        ([TOO_SLOW, OPEN, FITS], 3, ["b"]),
        ([TOO_SLOW, FITS, FITS], 1, ["b", "c"]),
    ],
)
def test_seeds_go_to_the_fastest_rows_whose_fit_is_open(steps, seeds, expected):
    rows = {
        name: [make_record(name, seed=at, samples={"wall_seconds": own}) for at in range(seeds)]
        for name, own in zip("abc", steps, strict=True)
    }
    assert InferenceReport().in_doubt(rows, {"latency_ms": 20}) == expected
    assert InferenceReport().in_doubt(rows, {}) == []
