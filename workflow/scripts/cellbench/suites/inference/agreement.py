"""The `same_output` gate: a runtime's outputs against the reference's."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from cellbench.suite import Json
from cellbench.suites.inference.samples import Array

_TOLERANCES = {2: 2e-2}  # by the bytes of a float
_USUAL_TOLERANCE = 1e-3


@dataclass
class Agreement:
    inputs: int = 0
    wrong_inputs: int = 0  # with an output beyond the tolerance
    largest_error: float = 0  # as a share of that output's largest value
    samples: int = 0  # of a classifier
    same_class: int = 0
    fault: str = ""  # which no loss of precision explains
    overflows: bool = False  # which one may

    def describe_loss(self) -> str:
        words = f"outputs are off by up to {percent(self.largest_error)}"
        if self.samples:
            words += f", and the top class agrees for {self.same_class} of {self.samples} samples"
        return words

    def describe_fault(self, inputs: str) -> str:
        wrong = f"for {self.wrong_inputs} of {inputs}, its {self.describe_loss()}"
        infinite = "its outputs and the reference's are not finite in the same places"
        return self.fault or infinite * self.overflows or wrong * bool(self.wrong_inputs)


def compare(
    answers: Iterable[tuple[list[Array], list[Array]]], tolerance: float | None
) -> Agreement:
    """Each answer is a runtime's outputs, and the reference's."""
    found = Agreement()
    for outputs, references in answers:
        found.inputs += 1
        shapes, wanted = ([list(one.shape) for one in side] for side in (outputs, references))
        if shapes != wanted:
            found.fault = f"its outputs have the shapes {shapes}, and not {wanted}"
            continue
        pairs = list(zip(outputs, references, strict=True))
        if any((np.isfinite(own) != np.isfinite(theirs)).any() for own, theirs in pairs):
            found.overflows = True
            continue
        errors = [_error(own, theirs, tolerance) for own, theirs in pairs]
        found.largest_error = max(found.largest_error, *(share for share, _ in errors))
        found.wrong_inputs += not all(is_close for _, is_close in errors)
        scores, theirs = pairs[0]
        if theirs.ndim == 2 and theirs.dtype.kind == "f" and theirs.shape[1] > 1:
            found.samples += len(theirs)
            found.same_class += int((scores.argmax(1) == theirs.argmax(1)).sum())
    return found


def _error(own: Array, theirs: Array, tolerance: float | None) -> tuple[float, bool]:
    """A value may be off by a share of itself and of the usual one, so no outlier hides a fault."""
    finite = np.isfinite(theirs)
    sizes = np.abs(theirs[finite].astype(float))
    errors = np.abs(own[finite].astype(float) - theirs[finite].astype(float))
    share = float(errors.max(initial=0) / (sizes.max(initial=0) or 1))
    if theirs.dtype.kind != "f":
        return share, bool(np.array_equal(own, theirs))
    tolerance = tolerance or _TOLERANCES.get(theirs.dtype.itemsize, _USUAL_TOLERANCE)
    usual = np.median(sizes[sizes > 0]) if sizes.any() else 1
    return share, bool((errors <= tolerance * (sizes + usual)).all())


def as_gate(found: list[Agreement], kind_of_inputs: str, *, is_lossy: bool) -> tuple[Json, str]:
    """The gate, and any caveat. A lossy row's own may be followed by that of its export.

    A lossy row passes unless its loss of precision cannot be the cause.
    """
    own, *exported = found
    inputs = f"{own.inputs} {kind_of_inputs} input(s)"
    figures = {
        "largest_error": own.largest_error,
        "top_class_agreement": own.same_class / own.samples if own.samples else None,
    }
    if not own.inputs:
        detail = "no other input could be made that the model takes; give real inputs"
        return {"passed": None, "detail": detail}, "is not checked for its answers"
    faults = [own.fault if is_lossy else own.describe_fault(inputs)]
    faults += [
        f"before it is quantised, {why}" for one in exported if (why := one.describe_fault(inputs))
    ]
    if fault := next(filter(None, faults), ""):
        return {"passed": False, "detail": fault, **figures}, "gives other answers"
    gate: Json = {"passed": True, "detail": f"on {inputs}, its {own.describe_loss()}", **figures}
    return gate | ({"loss": {"unknown": "its outputs overflow"}} if own.overflows else {}), ""


def percent(share: float, digits: int = 2) -> str:
    return f"{np.format_float_positional(100 * share, digits, fractional=False, trim='-')}%"
