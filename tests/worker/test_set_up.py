import pytest

from cellbench.worker import clock
from cellbench.worker.call import Call
from cellbench.worker.step_times import StepTimes


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("drift", [0.5, 1, 2])
def test_a_short_step_with_a_set_up_reads_true_though_the_timings_cost_drifts(
    monkeypatch, drift, is_async
):
    now, slowness = 0.0, 1

    def spend(seconds):
        nonlocal now
        now += seconds
        return now

    def run(coroutine):
        spend(15e-6 * slowness)
        with pytest.raises(StopIteration):
            coroutine.send(None)

    async def awaited():
        spend(50e-9)

    monkeypatch.setattr(clock, "wall_seconds", lambda: spend(400e-9 * slowness))
    step = Call(awaited, run=run) if is_async else Call(spend, [50e-9])
    slowness = drift
    (times := StepTimes(steps_per_sample=10)).add(step, lambda: spend(1e-3))
    assert times.wall_seconds == [pytest.approx(50e-9)]
