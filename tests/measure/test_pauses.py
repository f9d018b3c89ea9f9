import pytest

from cellbench.measure import pauses


def test_meters_that_stood_still_without_a_signal_void_the_measurement():
    with pauses.void_if_paused(), pauses.expecting(0.05, iter([0, 1]).__next__):
        pass
    with (
        pytest.raises(pauses.Paused, match="stood still for 60 s"),
        pauses.void_if_paused(),
        pauses.expecting(0.05, iter([0, 60]).__next__),
    ):
        pass
