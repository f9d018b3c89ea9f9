import json

import pytest

from support.on_gpu import preflight_faults, request_of
from support.small_models import SMALL

pytestmark = pytest.mark.gpu
CASES = [
    *((kind, "torch", "all") for kind in SMALL),
    *((kind, "torch_compiled", "train-bf16") for kind in SMALL if kind != "lstm"),
    *((kind, "torch_compiled", "infer-bf16") for kind in SMALL if kind != "lstm"),
]


@pytest.mark.parametrize(("kind", "engine", "recipes"), CASES)
def test_an_engine_agrees_with_jax(kind, engine, recipes):
    settings = {**SMALL[kind], "implementations": [engine, "jax"], "recipes": recipes, "batch": 8}
    request = request_of(kind, settings, timeout_seconds=900)
    assert preflight_faults(request) == []
    findings = request.matrix.store.root.glob(f"{kind}/preflight/*/*.json")
    marks = {json.loads(path.read_bytes())["gates"]["same_work"]["mark"] for path in findings}
    assert marks == {"same"}
