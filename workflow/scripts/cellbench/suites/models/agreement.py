"""The `same_work` gate: from the same weights and batch, the built-in engines must agree."""

from dataclasses import dataclass

import numpy as np

from cellbench.core.finding import MARKS, Finding
from cellbench.core.spec import Json


@dataclass(frozen=True)
class Tolerance:
    outputs: float  # the distance between them, over the larger one's length
    losses: float  # each, over the first


_EXACT = Tolerance(outputs=1e-3, losses=1e-2)
_ROUNDED = Tolerance(outputs=0.1, losses=0.1)

Trials = dict[str, Json]  # by precision


def precisions_to_try(precision: str, device: str) -> list[str]:
    """Rounding could hide a small difference, so a rounding precision is also tried in full."""
    is_exact = precision == "strict" or (precision, device) == ("fp32", "cpu")
    return [precision] if is_exact else ["strict", precision]


def unassessed(detail: str, error: str | None = None) -> Finding:
    return _finding("not assessed", detail, error)


def judge(name: str, trials: dict[str, Trials], libraries: dict[str, str]) -> Finding:
    """With two libraries that differ, neither can be preferred, so both fail."""
    errors = {n: t["error"] for n, own in trials.items() for t in own.values() if "error" in t}
    if name in errors:
        return unassessed("its trial failed", errors[name])
    others = [other for other in trials if other != name and other not in errors]
    if not others:
        return unassessed("no other built-in engine ran the same weights")
    # Engines of one library share the model's code, so they would share its faults too.
    others = [other for other in others if libraries[other] != libraries[name]] or others
    faults = {other: _difference(trials[name], trials[other]) for other in others}
    agreeing = [other for other in others if not faults[other]]
    if 2 * len(agreeing) < len(others):
        return _finding("different", "; ".join(f"against {n}, {f}" for n, f in faults.items() if f))
    return _finding("same", f"outputs and loss agree with {', '.join(agreeing)}")


def _difference(ours: Trials, theirs: Trials) -> str | None:
    for index, (precision, own) in enumerate(ours.items()):
        other, tolerance = theirs[precision], _ROUNDED if index else _EXACT
        if own["shape"] != other["shape"]:
            return f"the output's shape is {own['shape']}, not {other['shape']}"
        length = max(np.linalg.norm(own["outputs"]), np.linalg.norm(other["outputs"]))
        distance = np.linalg.norm(np.subtract(own["outputs"], other["outputs"]))
        if distance > tolerance.outputs * length:
            return f"the outputs differ by {distance / length:.2%} in {precision}"
        for step, (a, b) in enumerate(zip(own["losses"], other["losses"], strict=True)):
            share = tolerance.losses if step else tolerance.outputs
            if abs(a - b) > share * max(own["losses"][0], other["losses"][0]):
                return f"the loss after {step} step(s) is {a:.5g}, not {b:.5g}, in {precision}"
    return None


def _finding(mark: str, detail: str, error: str | None = None) -> Finding:
    return Finding(
        {"same_work": {"passed": MARKS[mark], "mark": mark, "detail": detail}}, error, None
    )
