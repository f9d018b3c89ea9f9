import pytest

from cellbench import WORKFLOW_ROOT
from support.on_gpu import measured, request_of, value_of

pytestmark = pytest.mark.gpu


def test_a_program_gives_every_metric():
    program = str(WORKFLOW_ROOT / "config" / "hlo" / "sgd_step.mlir")
    record = measured(request_of("hlo", {"artifacts": program, "seeds": 1}))
    assert value_of(record, "gpu_device_time") > 0
    assert value_of(record, "peak_gpu_memory") >= 3
    assert value_of(record, "energy") > 0
