import random

import pytest

from cellbench.measure.orders import orders_for
from cellbench.worker.messages import WindowOpened


def turns_taken(noise, ratio=1.0, seed=0):
    offer = WindowOpened("steps", "", step_seconds=0.01, least_steps=2)
    orders, draws, is_open = orders_for([offer, offer], 0.06, 0), random.Random(seed), [True, True]
    while any(is_open):
        for side in (0, 1, 1, 0):
            assert is_open[side]
            is_open[side] = not orders.next_for(side).is_last
            orders.seconds[side].append(ratio**side * draws.lognormvariate(0, noise))
    return [len(own) for own in orders.seconds]


def test_a_steady_pair_gets_four_rounds_and_a_noisy_one_three_quarters_of_a_second():
    assert turns_taken(0.001) == [8, 8] and turns_taken(1) == [76, 76]


@pytest.mark.parametrize("seed", range(20))
def test_both_sides_end_together_whatever_their_ratio(seed):
    first, second = turns_taken(0.05, 1, seed)
    assert first == second and turns_taken(0.05, 3, seed) == [first, first]
