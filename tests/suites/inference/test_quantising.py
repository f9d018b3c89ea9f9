"""The int8 file gives the same answers on every processor."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

pytestmark = pytest.mark.heavy

QUANTISE_AND_SERVE = """
import pathlib, numpy, onnxruntime
from cellbench.suites.inference.runtimes.onnx_runtime_int8 import Quantised
inputs = {"x": numpy.ones((1, 16, 16, 16), "float32")}
served, _ = Quantised.convert("m.onnx", [inputs], pathlib.Path())
numpy.save("answer.npy", onnxruntime.InferenceSession(served).run(None, inputs)[0])
"""


@pytest.mark.parametrize(("operator", "shape"), [("MatMul", (16, 16)), ("Conv", (16, 16, 1, 1))])
def test_sums_of_the_largest_products_do_not_overflow(operator, shape, monkeypatch):
    graph = helper.make_graph(
        [
            helper.make_node(operator, ["x", "v"], ["h"]),
            helper.make_node(operator, ["h", "w"], ["y"]),
        ],
        "g",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 16, 16, 16])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1, 16, 16, 16])],
        [numpy_helper.from_array(np.ones(shape, np.float32), name) for name in "vw"],
    )
    opsets = [helper.make_opsetid("", 18)]
    onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), "m.onnx")
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    subprocess.run([sys.executable, "-c", QUANTISE_AND_SERVE], check=True)

    assert np.load("answer.npy") == pytest.approx(16 * 16, rel=0.01)
    # Without VNNI, two products share 16 bits. This holds the file to that on any machine.
    stored = map(numpy_helper.to_array, onnx.load("model_int8.onnx").graph.initializer)
    assert 0 < 2 * 255 * max(int(one.max()) for one in stored if one.dtype == np.int8) < 2**15
