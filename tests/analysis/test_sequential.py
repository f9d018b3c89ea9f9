import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from simulations import count_false_alarms

from cellbench.analysis.sequential import decide
from cellbench.measure.pair_record import ratio_of_turns

WOBBLE = np.exp([-0.002, -0.001, 0, 0.001, 0.002])


@pytest.mark.parametrize(
    ("ratios", "more_is_better", "outcome"),
    [
        (1.05 * WOBBLE, False, "regression"),
        (1.05 * WOBBLE, True, "improvement"),
        (0.95 * WOBBLE, True, "regression"),
        (1.01 * WOBBLE, False, "same"),
        (1.019 * WOBBLE, False, "unconfirmed"),
        (1.05 * WOBBLE**40, False, "unconfirmed"),
        (2 * WOBBLE[:4], False, "unconfirmed"),
    ],
)
def test_the_four_outcomes(ratios, more_is_better, outcome):
    assert decide(ratios, 0.02, more_is_better, [5, 8], 1).outcome == outcome


def test_the_interval_is_students_with_the_alarm_rate_split_over_comparisons_and_looks():
    found = decide(WOBBLE, 0.02, False, [5, 8], 10)
    expected = stats.ttest_1samp(np.log(WOBBLE), 0).confidence_interval(1 - 0.05 / 20)
    assert [math.log(found.low), math.log(found.high)] == pytest.approx(list(expected))


def test_later_seeds_never_change_a_decision():
    assert decide([*WOBBLE, 9, 9, 9], 0.02, False, [5, 8], 1) == decide(
        WOBBLE, 0.02, False, [5, 8], 1
    )


@given(st.floats(0.5, 2), st.floats(0, 0.05))
def test_a_steady_drift_and_a_stall_cancel_in_the_ratio_of_turns(ratio, drift):
    seconds = 1 + drift * np.arange(32)
    seconds[9] *= 50
    is_candidate = np.resize([False, True, True, False], 32)
    found = ratio_of_turns(list(seconds[~is_candidate]), list(ratio * seconds[is_candidate]))
    assert found == pytest.approx(ratio)


def test_simulated_matrices_seldom_raise_a_false_alarm():
    assert count_false_alarms(50) <= 3
