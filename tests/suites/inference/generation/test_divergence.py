"""The divergence, its interval and its gate, against arithmetic."""

import io
import math
import tracemalloc

import numpy as np
import pytest
from scipy.special import rel_entr, softmax

from cellbench.suites.inference.generation import divergence
from cellbench.suites.inference.generation.gate import as_gate, mean_with_bounds


class Table:
    """Stands for a model whose logits at each step are given."""

    def __init__(self, rows, end=None):
        self.rows, self.end = rows, end

    def follow(self, prompt, count, choose):
        for row in self.rows[:count]:
            choose(np.asarray(row, np.float32))

    def is_end(self, token):
        return token == self.end


def compare(theirs, own, file=None):
    file = file or io.BytesIO()
    reply = divergence.write_reply(Table(theirs), [0], len(theirs), 0, file)
    file.seek(0)
    return divergence.compare(Table(own), [{"prompt": [0], "reply": reply}], len(theirs[0]), file)


def test_it_is_the_divergence_of_the_row_from_the_reference_in_nats():
    found = compare(np.log([[0.5, 0.25, 0.25]] * 2), np.log([[0.5, 0.25, 0.25], [0.1, 0.1, 0.8]]))
    expected = 0.5 * math.log(5) + 0.25 * math.log(2.5) + 0.25 * math.log(0.25 / 0.8)
    assert found == {"sums": [pytest.approx(expected, 1e-3)], "counts": [2], "same_tops": 1}


@pytest.mark.parametrize("seed", range(5))
def test_sixteen_bits_keep_it_whatever_the_logits_offset(seed):
    random = np.random.default_rng(seed)
    theirs = random.normal(random.uniform(-300, 300), 4, (8, 5000))
    own = theirs + random.normal(0, 0.05, theirs.shape)
    expected = rel_entr(softmax(theirs, 1), softmax(own, 1)).sum()
    assert compare(theirs, own)["sums"][0] == pytest.approx(expected, 0.02)
    assert compare(theirs, theirs)["sums"][0] / 8 < 1e-6


def test_its_memory_is_that_of_a_few_distributions(tmp_path):
    rows = [np.zeros(100_000, np.float32)] * 100
    tracemalloc.start()
    with (tmp_path / "logits").open("w+b") as file:
        compare(rows, rows, file)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 10 * 8 * 100_000  # all of them in 16 bits would take 25 of these 10


@pytest.mark.parametrize(
    ("own", "words"),
    [
        ([[0, math.nan]] * 2, "not finite"),
        ([[0, math.inf]] * 2, "not finite"),
        ([[0, 0, 0]] * 2, "it has 3 tokens, and the reference 2"),
        ([[0, 0]], "stopped before the end"),
    ],
)
def test_a_row_with_no_divergence_fails_even_if_it_is_quantised(own, words):
    gate = as_gate(compare([[0, 1]] * 2, own), "it", is_lossy=True)
    assert (gate["passed"], gate["kl_divergence"]) == (False, None) and words in gate["detail"]


def test_a_reply_is_drawn_by_the_models_chances_and_ends_with_its_end_token():
    rows = [np.log([0.7, 0.3])] * 2000
    reply = divergence.write_reply(Table(rows), [0], 2000, 1, io.BytesIO())
    assert np.mean(reply) == pytest.approx(0.3, abs=0.03)
    short = divergence.write_reply(Table(rows, end=1), [0], 2000, 1, io.BytesIO())
    assert short == reply[: reply.index(1) + 1]


@pytest.mark.parametrize(
    ("mean", "is_lossy", "passed"),
    [(0.0009, False, True), (0.002, False, False), (0.9, True, True), (2.6, True, False)],
)
def test_the_gate_allows_a_quantised_row_more(mean, is_lossy, passed):
    found = {"sums": [10 * mean, 30 * mean], "counts": [10, 30], "same_tops": 30}
    gate = as_gate(found, "it", is_lossy=is_lossy)
    assert (gate["passed"], gate["top_token_agreement"]) == (passed, 0.75)
    assert gate["kl_divergence"] == pytest.approx(mean)


def test_the_interval_holds_the_mean_though_a_replys_tokens_go_together():
    random, held = np.random.default_rng(0), 0
    for _ in range(1000):
        counts, levels = random.integers(8, 33, 16), random.gamma(4, 0.25, 16)
        sums = [random.exponential(*own).sum() for own in zip(levels, counts, strict=True)]
        _, low, high = mean_with_bounds(sums, counts.tolist())
        held += low <= 1 <= high
    assert 925 <= held <= 975
