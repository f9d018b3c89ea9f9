"""The answer, from stored cells."""

from dataclasses import replace

import pytest

from cellbench.suites.inference.generation.choice import GenerationChoice, GenerationRow
from support.records import make_record


def row(name, rate, divergence, firsts_ms=(100,), counted=True, **view):
    figures = {"kl_divergence": divergence, "kl_low": divergence / 2, "kl_high": divergence * 2}
    gates = {"same_output": {"passed": True, **figures}, "token_counts": {"passed": counted}}
    records = [
        replace(
            make_record(name, seed=seed, samples={"first_token_seconds": [first / 1e3]}),
            gates=gates,
            metrics={"first_token_time": {"value": first}},
            provenance={"caveat": "is quantised" * (divergence > 1e-3)},
        )
        for seed, first in enumerate(firsts_ms)
    ]
    return GenerationRow(records, view, {"throughput_median": rate})


def test_the_front_has_the_rows_that_none_beats_on_both():
    rows = [row("exact", 20, 0), row("half", 80, 1e-6), row("level", 78, 1e-5)]
    rows += [row("q8", 120, 0.005), row("q5", 110, 0.02), row("q4", 200, 0.3)]
    rows += [row("cheats", 900, 0, counted=False)]
    front = GenerationChoice("m", rows, {}, 0).front(rows[0].batch)
    assert [one.name for one in front] == ["level", "half", "q8", "q4"]


@pytest.mark.parametrize(
    ("divergence", "loss"), [(0.004, "within"), (0.008, "undecided"), (0.03, "beyond")]
)
def test_a_quantised_row_wins_only_if_its_whole_interval_is_within_the_limit(divergence, loss):
    own = row("q", 1, divergence, max_loss=0.01)
    assert (own.loss, own.may_win) == (loss, loss == "within")


@pytest.mark.parametrize(
    ("firsts_ms", "fit"),
    [
        ((90,), "undecided"),
        ((90, 91, 92), "within"),
        ((70, 90, 99), "undecided"),
        ((110,), "beyond"),
    ],
)
def test_the_limit_is_on_the_first_token(firsts_ms, fit):
    assert row("a", 1, 0, firsts_ms, latency_ms=100).fit == fit
