from dataclasses import replace

import pytest

from cellbench.suites.models.gates import engine_gates
from support.records import make_record


def launch(engine, seed=0, rate=100.0, accuracy=None, batch=8, **shape):
    record = make_record(engine, "train-fp32", seed, rate, batch=batch)
    metrics = {**record.metrics, "test_accuracy": {"value": accuracy}}
    return replace(record, metrics=metrics, provenance={"shape": shape})


def verdicts(gate, *records):
    return [found["passed"] for found in engine_gates(list(records), {}) if found["gate"] == gate]


def test_shapes_are_compared_over_shared_keys_in_every_round_and_batch():
    a, b = launch("a", parameters="5", samples="64"), launch("b", parameters="5")
    assert verdicts("shape", a, b, launch("mute")) == [True, True, None]
    assert verdicts("shape", a, b, launch("b", seed=1, parameters="6")) == [False, False]
    assert verdicts("shape", a, launch("b", batch=16, parameters="6")) == [None, None]


@pytest.mark.parametrize(("other", "passed"), [(0.728, True), (0.730, False), (None, None)])
def test_each_accuracy_must_lie_within_two_percent_of_the_mean(other, passed):
    records = (launch("a", accuracy=0.7), launch("b", accuracy=other))
    assert verdicts("quality", *records) == [passed, passed]


@pytest.mark.parametrize(
    ("rates", "passed"), [([97, 100, 103], True), ([96, 100, 103], False), ([9], None)]
)
def test_rounds_may_vary_by_three_percent(rates, passed):
    assert verdicts("variation", *(launch("a", *one) for one in enumerate(rates))) == [passed]
