"""Rows that feed a training step."""

import json
from pathlib import Path
from unittest.mock import Mock

import pytest

from cellbench.analysis.family import analyse_folder
from cellbench.core.errors import BadInput
from cellbench.report.part import report_of
from cellbench.suites.augment import measure
from cellbench.worker import clock
from support import jobs

pytestmark = pytest.mark.heavy
MODEL = """
    import torch
    from cellbench.worker import clock

    class Net(torch.nn.Linear):
        def forward(self, images):
            getattr(clock.wall_seconds, "spend", abs)(0.03)
            return super().forward(images.mean((2, 3)))

    def build(context):
        return Net(3, 4)
"""


def configure(consumer="model.py:build", **rgb):
    jobs.write("model.py", MODEL)
    section = {"seeds": 1, "batch": 2, "size": 32, "workers": 1, "prefetch": 1, "limit": 12}
    section |= {"implementations": "pillow_cpu", "recipes": "Resize", "consumer": consumer, **rgb}
    jobs.write("my.yaml", json.dumps({"device": "cpu", "busy_limit": 1, "rgb": section}))


@pytest.mark.parametrize("implementation", ["pillow_cpu", "dali_cpu"])
def test_a_step_of_30_ms_after_a_wait_of_10_keeps_three_quarters(implementation, monkeypatch):
    now = [0.0]
    fake = Mock(side_effect=lambda: now[0], spend=lambda seconds: now.append(now.pop() + seconds))

    def slow_batches(*arguments, real=measure.open_batches):
        return (fake.spend(0.01) or batch for batch in real(*arguments))

    configure(implementations=implementation, workers=0)
    family = jobs.request().matrix.family("rgb")
    assignment = family.assignment(family.cells()[0], family.prepare()) | {"seed": 1}
    monkeypatch.setattr(clock, "wall_seconds", fake)
    monkeypatch.setattr(measure, "open_batches", slow_batches)
    metrics = measure.main(assignment, Mock())["metrics"]
    assert metrics["share_of_step"] == pytest.approx(0.75)
    assert (metrics["throughput"], metrics["step_throughput"]) == pytest.approx((50, 2 / 0.03))


def test_a_stock_model_is_fed_and_the_answer_gives_each_rows_share():
    configure("squeezenet1_1", implementations=["pillow_cpu", "torchvision_cpu"])
    records = jobs.measure().records
    [analysis] = analyse_folder(jobs.request().matrix.store)
    [answer] = report_of("rgb").answers(analysis)
    for record in records:
        share = record.metrics["share_of_step"]["value"]
        assert f"{record.cell.implementation} at {share:.0%}" in answer.sentence
        fed = analysis.summary.set_index("implementation")["feeds_model"]
        assert fed[record.cell.implementation] == ("yes" if share >= 0.95 else "no")
    assert len(records) == 2 and answer.sentence.startswith("squeezenet1_1 ")


@pytest.mark.slow
def test_an_edit_to_the_model_makes_its_cells_stale():
    configure()
    jobs.measure()
    Path("model.py").write_text(Path("model.py").read_text().replace("3, 4", "3, 5"))
    assert "artifact.consumer" in jobs.stale()[0]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        (
            "resnet17",
            r"has no classifier resnet17 \(is it resnet18",
        ),
        ("model.py", "FILE.py:FUNCTION"),
        ("absent.py:build", "absent.py does not exist"),
    ],
)
def test_a_model_that_cannot_train_is_bad_input(name, words):
    configure(name)
    with pytest.raises(BadInput, match=words):
        jobs.measure()
