from pathlib import Path

import pytest

from support.disks import damage
from support.jobs import configure, request, write
from support.served_models import DICT_MODEL

pytestmark = pytest.mark.heavy


@pytest.mark.slow
def test_a_damaged_export_is_made_again_and_nothing_else_is(capsys):
    write("model.py", DICT_MODEL)
    section = {"recipes": {"m": "model.py:build"}, "implementations": ["onnxruntime"], "batch": 1}
    configure(families=["inference"], inference=section)
    request().matrix.family("inference").build_together(["onnxruntime"], defers=False)
    [weights] = Path("cache").rglob("model.onnx.data")
    whole = weights.read_bytes()
    damage(weights)
    capsys.readouterr()
    request().matrix.family("inference").build_together(["onnxruntime"], defers=False)
    assert weights.read_bytes() == whole and capsys.readouterr().err.count("Preparing") == 1
