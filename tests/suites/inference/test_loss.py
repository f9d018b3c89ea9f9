"""What a lossy row loses, and the bounds on that and on a tail."""

import math
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from cellbench.suites.inference.bounds import inputs_needed, losses_of, share_of, tail_of
from cellbench.suites.inference.inputs import read_labels, spread
from cellbench.suites.inference.readings import choose_reading, count_loss, read_answers
from cellbench.worker.channel import CellFailed

UNTOLD = {"outputs": None, "pools_first_token": False}


@given(st.integers(1, 2000), st.floats(0, 1))
def test_a_shares_bounds_are_the_exact_ones(total, share):
    found = share_of(count := int(share * total), total)
    exact = stats.binomtest(count, total).proportion_ci(0.9)
    assert (found.low, found.high) == pytest.approx(tuple(exact), abs=1e-6)


def test_one_percent_takes_299_inputs():
    assert 299 <= inputs_needed({"inputs": 30, "worse": 0}, 0.01, 10_000) <= 310
    assert inputs_needed({"inputs": 45, "worse": 1}, 0.01, 10_000) is None
    assert [share_of(0, count).against(0.01) for count in (298, 299)] == ["undecided", "within"]
    assert share_of(30, 1000).against(0.01) == "beyond"


@pytest.mark.parametrize("better", [0, 0.005, 0.03])
def test_a_loss_of_accuracy_at_the_limit_is_seldom_called_within_it(better):
    shares = [0.01 + better, better, 0.99 - 2 * better]
    draws = np.random.default_rng(0).multinomial(900, shares, 2000)
    found = [losses_of({"inputs": 900, "worse": int(w), "better": int(b)}) for w, b, _ in draws]
    assert np.mean([one.against(0.01) == "within" for [one] in found]) <= 0.055


@pytest.mark.parametrize("between_seeds", [0, 0.2])
def test_a_tails_upper_bound_is_seldom_below_the_true_tail(between_seeds):
    random, truth = np.random.default_rng(0), math.exp(1.645 * math.hypot(0.1, between_seeds))
    runs = random.lognormal(0, 0.1, (400, 3, 40)) * random.lognormal(0, between_seeds, (400, 3, 1))
    tails = [tail_of(seeds.tolist(), 0.95, 40) for seeds in runs]
    typical = math.exp(1.645 * 0.1)  # of the middle seed
    assert np.mean([one.high < typical for one in tails]) <= 0.05
    assert np.mean([one.low > truth for one in tails]) <= 0.05


def test_a_tail_has_no_upper_bound_from_under_59_steps():
    assert [tail_of([range(1, n + 1)], 0.95, 40).high for n in (58, 59)] == [math.inf, 59]
    assert tail_of([[30.0] * 10], 0.95, 40).against(20) == "beyond"


def test_top_classes_and_accuracy_are_counted_on_the_judged_inputs():
    theirs, judged = np.arange(100) % 5, np.arange(100) >= 20
    own, labels = theirs.copy(), theirs.copy()
    own[[0, 30, 31, 32]] = 9
    labels[[32, 50]] = 9
    assert count_loss(own, theirs, judged, None) == {"of": "top classes", "inputs": 80, "worse": 3}
    found = count_loss(own, theirs, judged, labels.tolist())
    assert (found["worse"], found["better"], found["accuracy"]) == (2, 1, 78 / 80)
    assert "check the labels" in count_loss(own, theirs, judged, [*np.roll(theirs, 1)])["unknown"]
    assert "one top class" in count_loss(own, theirs * 0, judged, None)["unknown"]


def test_embeddings_that_all_look_alike_are_told_by_their_neighbours():
    random, judged = np.random.default_rng(0), np.ones(200, bool)
    theirs, other = 30 + random.standard_normal((2, 200, 16))
    same, lost = (count_loss(own, theirs, judged, None) for own in (2 * theirs, other))
    assert (same["worse"], same["cosine"]) == (0, pytest.approx(1))
    assert lost["cosine"] > 0.99 and lost["worse"] > 180
    assert count_loss(-theirs, theirs, judged, None)["cosine"] == pytest.approx(-1)


def test_padding_is_no_part_of_an_answer():
    values = np.array([[[1.0, 0], [3, 2], [0, 99]]])
    inputs = {"attention_mask": np.array([[1, 1, 0]])}
    reading = choose_reading({"last_hidden_state": values}, inputs, UNTOLD)
    assert read_answers([values], inputs, reading, 1).tolist() == [[4, 2]]
    reading = choose_reading({"logits": values}, inputs, UNTOLD)
    first, padded, real = (
        read_answers([values * np.array(signs)[:, None]], inputs, reading, 1)
        for signs in ([1, 1, 1], [1, 1, -1], [1, -1, 1])
    )
    assert first == padded != real
    assert choose_reading({"boxes": values}, inputs, UNTOLD) == {}


@pytest.mark.parametrize(
    "content",
    [
        b"1\n0\n",
        b"1.000000000000000000e+00\n0.0\n",
        b",y\n0,1\n1,0\n",
        b'\xef\xbb\xbflabel\r\nDog\r\n"cat, tame"\r\n\r\n',
        b'file,label\nb c.png,"cat, tame"\na/1.JPG,1\n',
        b"./a/1.JPG\tdog\nb c.png 0\nother.png 1",
    ],
)
def test_labels_as_people_save_them(content):
    Path("labels").write_bytes(content)
    names = {"cat, tame": 0, "dog": 1}
    assert read_labels(Path("labels"), 2, ["a/1.JPG", "b c.png"], 2, names) == [1, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\n2", "label 2, '2', is no class"),
        ("0\n1\n1", "3 labels for 2"),
        ("a.png,1", "no label for b.png"),
    ],
)
def test_labels_that_do_not_fit_are_refused(text, message):
    Path("labels").write_text(text)
    with pytest.raises(CellFailed, match=message):
        read_labels(Path("labels"), 2, ["a.png", "b.png"], 2, {})


@given(st.integers(1, 5000), st.integers(1, 1000))
def test_a_choice_of_inputs_is_spread_over_them_all(count, most):
    places = spread(count, most)
    assert len({*places}) == min(count, most)
    assert np.ptp(np.diff([*places, count])) <= 1 and places[0] == 0


def test_labels_may_be_an_array():
    np.save("y.npy", [1.0, 0.0])
    assert read_labels(Path("y.npy"), 2, [], 2, {}) == [1, 0]
