"""Whether a GPU's clocks held during the timed window, whoever locked them."""

import time

from cellbench.core.metrics import Missing
from cellbench.core.spec import Json
from cellbench.meters.energy import Span
from cellbench.meters.nvml import CLOCKS, ClockState, Gpu

TOLERANCE_MHZ = 15
_PERIOD_SECONDS = 0.1


class ClockWatch:
    def __init__(self, gpu: Gpu) -> None:
        self._gpu = gpu
        self._states: list[tuple[float, ClockState | Missing]] = []

    def sample(self) -> None:
        if not self._states or time.time() - self._states[-1][0] >= _PERIOD_SECONDS:
            self._states.append((time.time(), self._gpu.clock_state()))

    def during(self, window: Span | Missing) -> list[ClockState] | Missing:
        if isinstance(window, Missing):
            return window
        states = []
        for seconds, state in self._states:
            if window[0] <= seconds <= window[1]:
                if isinstance(state, Missing):
                    return state
                states.append(state)
        if len(states) < 2:
            return Missing("the timed window is too short for two readings of the clocks")
        return states


def clock_gate(states: list[ClockState] | Missing, targets_mhz: dict[str, int]) -> Json:
    if isinstance(states, Missing):
        return {"passed": None, "detail": states.reason}
    faults, facts = [], []
    for clock in CLOCKS:
        readings = [state.mhz[clock] for state in states]
        low, high = min(readings), max(readings)
        facts.append(f"{clock} clock {low if low == high else f'{low} to {high}'} MHz")
        target = targets_mhz.get(clock)
        if high - low > TOLERANCE_MHZ:
            faults.append(f"the {clock} clock moved")
        elif target and max(high - target, target - low) > TOLERANCE_MHZ:
            faults.append(f"the {clock} clock was not at {target} MHz")
    if throttles := sorted({reason for state in states for reason in state.throttled_by}):
        faults.append(f"throttled by {' and '.join(throttles)}")
    if celsius := [state.celsius for state in states if state.celsius is not None]:
        facts.append(f"at most {max(celsius)} °C")
    return {"passed": not faults, "detail": f"{', '.join(faults) or 'steady'} ({', '.join(facts)})"}
