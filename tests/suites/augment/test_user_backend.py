import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image

from cellbench.suites.augment.backends.interface import Backend
from cellbench.suites.augment.contract import Form, shape_gate
from cellbench.suites.augment.loader import open_batches
from cellbench.worker.channel import describe_error
from support.images import context_of, file_of

pytestmark = pytest.mark.heavy

CONTEXT = context_of("Resize", size=8, batch=2, mean=[0.5, 0.25, 0.0], std=[0.5, 0.25, 0.1])


@pytest.fixture
def batch_of(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))

    def batch_of(expression, context=CONTEXT):
        source = Path("mine.py").absolute()
        source.write_text(
            "import numpy as np, torch\nfrom PIL import Image\n"
            f"def build(context):\n    return lambda path: {expression}\n"
        )
        file = file_of(Image.new("RGB", (8, 8), (255, 0, 51)))
        return next(open_batches(Backend(None, False, str(source), "build"), context, [file] * 2))

    return batch_of


@pytest.mark.parametrize(
    "expression",
    [
        "Image.open(path)",
        "np.asarray(Image.open(path))",
        "np.array(Image.open(path))[:, ::-1]",
        "np.asarray(Image.open(path)) / 255",
        "torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1)",
        "torch.from_numpy(np.array(Image.open(path))).permute(2, 0, 1) / 255",
    ],
)
def test_each_kind_of_sample_is_normalised_once(batch_of, expression):
    batch = batch_of(expression)
    assert batch[1, :, 3, 3].tolist() == pytest.approx([1, -1, 2], abs=0.01)
    assert shape_gate([Form.of(batch)], batch, CONTEXT, is_users=True)["passed"] is True


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("Image.open(path).convert('L')", "must be RGB.*image.png"),
        ("torch.zeros(8, 8, 3)", "must be 3×H×W"),
        ("np.zeros((8, 8, 3), int)", "must be uint8"),
        ("None", "must be a PIL image"),
    ],
)
def test_a_wrong_sample_is_named_with_its_file(batch_of, expression, message):
    with pytest.raises(RuntimeError, match=message):
        batch_of(expression)


@pytest.mark.parametrize(
    ("expression", "detail"),
    [
        ("torch.zeros(3, 4, 4)", "a batch is 2×3×4×4 float16 on cpu, not 2×3×8×8"),
        ("torch.eye(8).roll(1).fill_diagonal_(torch.nan).expand(3, 8, 8)", "NaN"),
        ("torch.eye(8).expand(3, 8, 8) * 1e9", "infinite"),
        ("torch.full((3, 8, 8), -2.1)", "leave Normalize out"),
        ("torch.full((3, 8, 8), 200.0)", "divide by 255"),
        ("torch.full((3, 8, 8), 4095.0)", "run from 4,09"),  # float16 rounds the last digit
    ],
)
def test_the_shape_gate_fails_a_wrong_output(batch_of, expression, detail):
    batch = batch_of(expression)
    gate = shape_gate([Form.of(batch)], batch, CONTEXT, is_users=True)
    assert gate["passed"] is False
    assert detail in gate["detail"]


def test_the_shape_gate_fails_a_batch_on_another_device():
    batch = torch.zeros(2, 3, 8, 8, dtype=torch.float16)
    context = context_of("Resize", size=8, batch=2, device="cuda")
    assert shape_gate([Form.of(batch)], batch, context, is_users=False)["passed"] is False


@pytest.mark.parametrize(
    ("expression", "line"),
    [
        ("int('bad luck')", "^ValueError: .*bad luck"),
        ("__import__('ctypes').string_at(0)", "worker"),
    ],
)
def test_a_workers_error_or_crash_is_told_in_one_line(batch_of, expression, line):
    with pytest.raises(RuntimeError) as raised:
        batch_of(expression, replace(CONTEXT, workers=1))
    assert re.search(line, describe_error(raised.value))
