import os
import time
from pathlib import Path

import pytest
import torch

from cellbench.core.metrics import Missing
from cellbench.meters.energy import BoardCounter, BoardPower
from cellbench.meters.gpu_load import GpuLoad
from support.on_gpu import measured, request_of, value_of

pytestmark = pytest.mark.gpu
PRODUCT = """
import torch

def build(context):
    matrix = torch.rand(2048, 2048, device=context.device)
    return lambda: matrix @ matrix
"""


def work_beside(gpu, sample, seconds=4):
    """Keeps the GPU busy, and gives the window after its first and before its last second."""
    matrix, start = torch.rand(2048, 2048, device="cuda"), time.time()
    assert str(torch.cuda.get_device_properties(0).uuid) in gpu.uuid, "set CUDA_VISIBLE_DEVICES"
    while (now := time.time()) < start + seconds:
        while time.time() < now + 0.05:  # as often as a cell's meters are read
            (matrix @ matrix).sum().item()
        sample()
    return start + 1, start + seconds - 1


def product(**shared):
    Path("product.py").write_text(PRODUCT)
    custom = {"recipes": {"product": "product.py:build"}, "seeds": 1, "seconds": 2}
    return measured(request_of("custom", custom, **shared))


def test_the_energy_counter_agrees_with_the_power_samples(gpu):
    if isinstance(total := gpu.total_joules(), Missing):
        pytest.skip(total.reason)
    counter, power = BoardCounter(gpu), BoardPower(gpu)
    window = work_beside(gpu, lambda: (counter.sample(), power.sample()), seconds=6)
    power.sample(is_last=True)
    assert counter.joules(window) == pytest.approx(power.joules(window), rel=0.15)


def test_a_process_does_not_count_its_own_work_as_load(gpu):
    load = GpuLoad(gpu)
    share = load.foreign_share(work_beside(gpu, lambda: load.sample([os.getpid()], is_edge=False)))
    if isinstance(share, Missing):
        pytest.skip(share.reason)
    assert share < 0.5, "either another program uses this GPU, or the reading is wrong"


def test_a_function_is_measured_with_its_energy():
    assert value_of(product(), "energy") > 0


@pytest.mark.skipif("LOCK_MHZ" not in os.environ, reason="it locks the clocks only with LOCK_MHZ")
def test_locked_clocks_hold():
    gate = product(lock_clocks=os.environ["LOCK_MHZ"]).gates["clocks"]
    assert gate["passed"], gate
