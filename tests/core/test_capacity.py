import math

from hypothesis import given
from hypothesis import strategies as st

from cellbench.core.capacity import Search, find_limit, next_batch
from cellbench.core.cell import Cell


@given(st.integers(1, 300), st.integers(0, 5000), st.integers(300, 4000), st.booleans())
def test_a_search_finds_the_limit_in_few_attempts(start, largest, ceiling, crashes):
    search, attempts = Search(Cell("f", "i", "r", 0, start), ceiling), {}
    while batch := next_batch(search, attempts):
        assert batch not in attempts
        assert batch <= ceiling
        attempts[batch] = "ok" if batch <= largest else "it crashed" if crashes else "oom"
    limit = find_limit(attempts, ceiling)
    is_broken = crashes and largest < start
    assert limit.largest_batch == (None if is_broken else min(largest, ceiling) or None)
    assert limit.is_confirmed == (not crashes and 0 < largest < ceiling)
    assert len(attempts) <= 2 * math.log2(ceiling) + 2


def test_a_gap_between_success_and_failure_confirms_nothing():
    assert not find_limit({512: "ok", 1024: "oom"}, None).is_confirmed
