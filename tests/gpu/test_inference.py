from importlib.metadata import packages_distributions

import pytest

from support.jobs import write
from support.language_models import BRIEF, save_folder
from support.on_gpu import measured, request_of, value_of
from support.served_models import DICT_MODEL

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("runtime", ["torch", "torch_compile", "onnxruntime", "torch_fp16"])
def test_a_runtime_gives_the_models_answers_on_the_device(runtime):
    if runtime == "onnxruntime" and "onnxruntime-gpu" not in packages_distributions()[runtime]:
        pytest.skip("it needs onnxruntime-gpu in place of onnxruntime")
    write("model.py", DICT_MODEL)
    settings = {"recipes": {"m": "model.py:build"}, "implementations": runtime, "seeds": 1}
    record = measured(request_of("inference", settings))
    assert record.gates["same_output"]["passed"]
    assert value_of(record, "peak_gpu_memory") > 0 and value_of(record, "energy_per_sample") > 0


def test_transformers_generates_on_the_device_as_the_reference_does_on_the_cpu():
    settings = {**BRIEF, "recipes": {"m": save_folder()}, "implementations": "transformers_fp32"}
    record = measured(request_of("generation", settings))
    assert record.gates["same_output"]["passed"] and record.gates["token_counts"]["passed"]
    assert value_of(record, "peak_gpu_memory") > 0 and value_of(record, "energy_per_sample") > 0
