import warnings

import pytest
import torch

from cellbench.suites.models.engines.torch_models import Lstm
from support.on_gpu import measured, request_of, value_of
from support.small_models import SMALL

pytestmark = pytest.mark.gpu


def test_cudnn_takes_the_lstms_bfloat16_weights_as_they_lie():
    module, values = Lstm({"hidden": 128}).cuda(), torch.rand(4, 24, 15, device="cuda")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "RNN module weights are not part")
        states = module.states_in_bf16(values)
    torch.testing.assert_close(states.float(), module.lstm(values)[0], atol=0.02, rtol=0)


@pytest.mark.parametrize(("engine", "recipe"), [("torch", "infer-bf16"), ("jax", "train-bf16")])
def test_a_short_window_grows_until_clocks_and_energy_are_read(engine, recipe):
    dense = {**SMALL["dense"], "implementations": engine, "recipes": recipe, "batch": 8}
    record = measured(request_of("dense", dense))
    assert len(record.samples["epoch_seconds"]) > 5
    assert record.gates["clocks"]["passed"] is not None, record.gates["clocks"]
    assert value_of(record, "energy") > 0
