import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.suites.inference.agreement import as_gate, compare
from cellbench.suites.inference.batches import Batches, Layout, calibrating
from cellbench.suites.inference.examples import read_calibration, write_capture
from cellbench.suites.inference.samples import Samples, write_samples
from cellbench.worker.channel import CellFailed
from cellbench.worker.latencies import percentile_ms

SCORES = np.array([[1.0, 4.0], [2.0, 1.9]], np.float32)


def gate(own, theirs=SCORES, exported=None):
    found = [compare([([np.asarray(own)], [theirs])], None), *filter(None, [exported])]
    return as_gate(found, "real", is_lossy=bool(exported))


def capture(folder, example, layout, file):
    model = {"inputs": file, "max_inputs": 1000, "outputs": None}
    return write_capture(folder, example, layout, model, "", lambda inputs: inputs)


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
    found, _ = gate(SCORES + 0.2, exported=right)
    assert found["passed"] and "off by up to 5%" in found["detail"] and "2 of 2" in found["detail"]
    assert gate(SCORES * np.inf, exported=right)[0]["loss"] == {"unknown": "its outputs overflow"}
    found, _ = gate(SCORES + 0.2, exported=wrong)
    assert found["passed"] is False and "before it is quantised" in found["detail"]


def test_nothing_checked_is_no_pass():
    assert as_gate([compare([], None)], "generated", is_lossy=False)[0]["passed"] is None


@given(st.integers(2, 30), st.integers(1, 9))
def test_all_real_samples_are_timed_in_order_and_few_calibrate(tmp_path_factory, count, batch):
    captured = str(tmp_path_factory.mktemp("made"))
    np.savez(file := f"{captured}/real.npz", x=np.arange(count, dtype=float)[:, None])
    example = {"x": np.zeros((1, 2), np.float32)}
    found = capture(captured, example, Layout({"x": 1}, None), file)
    assert found["inputs"] == {"x": {"type": "float32", "shape": [1, "batch"]}}
    calibrated = {x for inputs in read_calibration(captured) for x in inputs["x"].ravel()}
    assert calibrated == {*calibrating(count)} and len(calibrated) == -(-count // 4)
    batches = Batches(Layout.read(captured), example, batch)
    timed = [batches[at]["x"] for at in range(len(batches))]
    assert {one.shape for one in timed} == {(1, batch)} and len(timed) == -(-count // batch)
    assert np.ravel(timed)[:count].tolist() == list(range(count))


def test_an_input_that_repeats_another_or_one_that_calibrates_is_not_judged():
    np.savez("real.npz", x=np.array([[7.0], [8], [7], [8], [9], [9], [6], [8]]), y=np.zeros(8))
    found = capture(
        ".", example := {"x": np.zeros((2, 1), "f")}, Layout({"x": 0}, None), "real.npz"
    )
    distinct, is_judged = Batches(Layout.read("."), example, 1).distinct()
    assert (distinct, is_judged.tolist()) == ([0, 1, 4, 6], [False, True, False, True])
    assert found["notes"] == ["the model takes no y, so that array is not used"]


def test_samples_of_several_lengths_are_padded_to_the_longest_of_their_batch():
    texts = [[5], [6, 7, 8], [9, 9], [4]]
    samples = ({"ids": np.array(one), "mask": np.ones(len(one), int)} for one in texts)
    write_samples(".", samples, [0, 1, 2, 3], 4, {"ids": 1})
    assert Samples(".").take("ids", [0, 2]).tolist() == [[5, 1], [9, 9]]
    assert Samples(".").take("mask", [0, 1]).tolist() == [[1, 0, 0], [1, 1, 1]]
    layout = Layout({"ids": 0}, None, {"ids": {"type": "int64", "shape": ["batch", "1-3"]}}, ".")
    assert Batches(layout, {}, 1).one_of_each_shape() == [0, 1, 2]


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
        capture(".", {"x": np.zeros((2, 3), "f")}, Layout({"x": 0}, None), "real.npz")


def test_a_tail_needs_two_steps_beyond_it():
    seconds = [at / 1e3 for at in range(201)]
    assert [percentile_ms(seconds, share) for share in (95, 99)] == pytest.approx([190, 198])
    assert "it takes 200 steps, and 199 were timed" in percentile_ms(seconds[:199], 99)
