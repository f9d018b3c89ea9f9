from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.worker.window import Window, steady_window, time_window, window_biases


class ModelLoader:
    """Workers that take one second a batch, in turn, and are given a new one for each one read."""

    def __init__(self, workers, prefetch, first_pause):
        self.now = 0.0
        self._workers, self._pause = workers, first_pause
        self._ready_at = [1.0 + index // workers for index in range(workers * prefetch)]
        self._read = 0

    def step(self):
        self.now = max(self.now, self._ready_at[self._read])
        self._ready_at.append(max(self.now, self._ready_at[-self._workers]) + 1)
        self.now += self._pause if self._read == 0 else 0
        self._read += 1


def reported_over_true(window, workers, prefetch, pause):
    loader = ModelLoader(workers, prefetch, pause)
    seconds = time_window(loader.step, window, Mock(), lambda: loader.now)
    assert len(seconds) == window.measured_batches
    return len(seconds) / sum(seconds) / workers


@given(st.integers(1, 32), st.integers(1, 4), st.floats(0, 50))
def test_the_steady_window_reads_true_however_long_the_first_batch_stalls(workers, prefetch, pause):
    ratio = reported_over_true(steady_window(workers, prefetch), workers, prefetch, pause)
    assert ratio == pytest.approx(1)


def test_the_usual_window_reads_high_and_is_warned_of():
    usual = Window(1, 32, 30)
    assert reported_over_true(usual, 15, 2, pause=0) == pytest.approx(32 / 30)
    assert reported_over_true(usual, 15, 2, pause=2.5) > 2
    assert len(window_biases(usual, 15, 2)) == 3


def test_the_rule_for_fifteen_workers_gives_no_warning():
    assert steady_window(15, 2) == Window(45, 150, 30)
    assert window_biases(Window(45, 150, 30), 15, 2) == []


@pytest.mark.parametrize(("shortest_seconds", "steps"), [(0, 5), (4, 5), (11.5, 12)])
def test_a_window_grows_by_whole_steps_to_its_shortest_length(shortest_seconds, steps):
    loader = ModelLoader(1, 1, 0)
    seconds = time_window(
        loader.step, Window(2, 5, 0, shortest_seconds), Mock(), lambda: loader.now
    )
    assert seconds == [1] * steps
