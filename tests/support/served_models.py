"""Tiny models for the inference suite, and a run of it without Snakemake."""

import json
from pathlib import Path

import numpy as np

from support.jobs import configure, measure, write

BRIEF = {"seeds": [1], "warmup_seconds": 0, "seconds": 0, "steps": 40, "tail_seconds": 0}
DICT_MODEL = """
    import torch
    from torch import nn

    class Net(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.last = nn.Linear(8, 32), nn.Linear(32, 5)
            self.words = nn.Embedding(50, 32)

        def forward(self, x, words, scale):
            hidden = scale * self.first(x).relu() + self.words(words).mean(0)
            return {"scores": self.last(hidden), "more": (hidden,)}

    def build(context):
        x, words = torch.randn(context.batch, 8), torch.randint(50, (4, context.batch))
        return Net(), {"x": x, "words": words, "scale": 2}  # so its weights depend on the batch
"""


def run(model, implementations, batch=(1,), **shared):
    section = {**BRIEF, "recipes": {"m": model}, "implementations": implementations, "batch": batch}
    section |= shared.pop("inference", {})
    configure(families=["inference"], inference=section, **shared)
    return measure()


def run_code(code, implementations, batch=(1,), **shared):
    write("model.py", code)
    return run("model.py:build", implementations, batch, **shared)


def save_onnx(name="m.onnx", batch="batch", seed=0, **options):
    """y = x @ w, whose w it returns."""
    import onnx
    from onnx import TensorProto, helper

    weights = np.random.default_rng(seed).standard_normal((64, 16)).astype(np.float32)
    graph = helper.make_graph(
        [helper.make_node("MatMul", ["x", "w"], ["y"])],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [batch, 64])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [batch, 16])],
        [onnx.numpy_helper.from_array(weights, "w")],
    )
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 18)])
    Path(name).parent.mkdir(exist_ok=True)
    onnx.save(model, name, **options)
    return weights


def gates():
    listed = json.loads(Path("results/inference/gates.json").read_bytes())["gates"]
    return {(gate["implementation"], gate["batch"]): gate for gate in listed}
