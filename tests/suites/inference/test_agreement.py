import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.suites.inference.agreement import as_gate, compare
from cellbench.suites.inference.examples import (
    Layout,
    read_calibration,
    read_checks,
    write_calibration,
    write_checks,
)
from cellbench.worker.channel import CellFailed
from cellbench.worker.latencies import percentile_ms

SCORES = np.array([[1.0, 4.0], [2.0, 1.9]], np.float32)


def gate(own, theirs=SCORES, exported=None):
    return as_gate(compare([([np.asarray(own)], [theirs])], None), exported, "real")


def test_the_largest_error_and_the_top_class_come_from_arithmetic():
    found, caveat = gate([[1, 4], [2, 2.3]])
    assert found["largest_error"] == pytest.approx(0.4 / 4)
    assert (found["passed"], found["top_class_agreement"]) == (False, 0.5)
    assert caveat == "gives other answers"
    assert gate(SCORES * (1 + 1e-5)) == (gate(SCORES * (1 + 1e-5))[0] | {"passed": True}, "")


@pytest.mark.parametrize(
    ("own", "theirs"),
    [
        (SCORES[:1], SCORES),
        (SCORES * np.nan, SCORES),
        ([-1e9, 1, 2, 9], np.array([-1e9, 1, 2, 3], np.float32)),
        ([100_001], np.array([100_000])),
    ],
    ids=["shape", "nan", "beside an outlier", "integer"],
)
def test_these_are_other_answers(own, theirs):
    assert gate(own, theirs)[0]["passed"] is False


def test_a_quantised_row_is_judged_by_the_export_that_it_came_from():
    right, wrong = (compare([([own], [SCORES])], None) for own in (SCORES, -SCORES))
    found, caveat = gate(SCORES + 0.2, exported=right)
    assert found["passed"] and "off by up to 5%" in caveat and "2 of 2" in caveat
    found, _ = gate(SCORES + 0.2, exported=wrong)
    assert found["passed"] is False and "before it is quantised" in found["detail"]


def test_nothing_checked_is_no_pass():
    assert as_gate(compare([], None), None, "generated")[0]["passed"] is None


@given(st.integers(2, 30), st.integers(1, 9))
def test_no_real_sample_is_both_calibrated_with_and_checked(tmp_path_factory, count, batch):
    captured, checked = (str(tmp_path_factory.mktemp("made")) for _ in range(2))
    np.savez(file := f"{captured}/real.npz", x=np.arange(count, dtype=float)[:, None])
    example, layout = {"x": np.zeros((1, 2), np.float32)}, Layout({"x": 1}, None)
    write_calibration(captured, example, layout, file, lambda inputs: [inputs["x"]])
    write_checks(checked, example, captured, batch, file, lambda inputs: [inputs["x"]])
    calibrated = {x for inputs in read_calibration(captured) for x in inputs["x"].ravel()}
    checks = [inputs["x"] for inputs, _ in read_checks(checked)]
    assert {one.shape for one in checks} == {(1, batch)}
    assert sorted([*calibrated, *{*np.ravel(checks)}]) == list(range(count))


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"a": np.zeros((4, 3)), "b": np.zeros((4, 3))}, "holds a, b; save it with x"),
        ({"x": np.zeros((4, 3), int)}, r"x is int64 \[4, 3\]; save it like the model's float32"),
        ({"x": np.zeros((1, 3))}, "at least 2"),
        ({"x": np.array([{}, {}])}, "cannot be read"),
    ],
)
def test_real_inputs_that_do_not_fit_are_refused(arrays, message):
    np.savez("real.npz", **arrays)
    with pytest.raises(CellFailed, match=message):
        write_calibration(
            ".", {"x": np.zeros((2, 3), "f")}, Layout({"x": 0}, None), "real.npz", list
        )


def test_a_tail_needs_two_steps_beyond_it():
    seconds = [at / 1e3 for at in range(201)]
    assert [percentile_ms(seconds, share) for share in (95, 99)] == pytest.approx([190, 198])
    assert "it takes 200 steps, and 199 were timed" in percentile_ms(seconds[:199], 99)
