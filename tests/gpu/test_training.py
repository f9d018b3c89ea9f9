import json
import sys

import pytest

from support.jobs import measure, write
from support.on_gpu import measured, request_of, value_of
from support.training import own_python, trial  # noqa: F401

pytestmark = pytest.mark.gpu

# The device works for `cycles` after each step has returned. 2e8 of them take about 0.1 s.
SCRIPT = """
    import os, sys, time, torch
    cycles, load_seconds = int(2e8) * (1 + int(os.environ.get("RANK", 0))), float(sys.argv[1])
    class Rows(torch.utils.data.Dataset):
        def __len__(self): return 9999
        def __getitem__(self, index): return time.sleep(load_seconds) or torch.randn(8, 8, 8)
    model = torch.nn.Conv2d(8, 8, 3).cuda()
    if "RANK" in os.environ:  # NCCL refuses two ranks on one card
        torch.distributed.init_process_group("gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters())
    for batch in torch.utils.data.DataLoader(Rows(), 1, pin_memory=True):
        torch.cuda._sleep(cycles)
        model(batch.cuda(non_blocking=True)).pow(2).mean().backward()
        optimizer.step()
"""


def settings(command):
    write("train.py", SCRIPT)
    return {"recipes": {"mine": {"command": f"{sys.executable} {command}"}}}


def test_a_wait_that_the_device_works_through_costs_no_rate():
    request = request_of("training", settings("train.py 0.03") | {"implementations": "together"})
    waiting = measured(request)
    request = request_of("training", settings("train.py 0") | {"implementations": "step"})
    alone = value_of(measured(request), "throughput")
    assert value_of(waiting, "throughput") == pytest.approx(alone, rel=0.1)
    assert value_of(waiting, "loader_wait") > 15


def test_a_rank_whose_device_is_late_is_the_straggler():
    command = "-m torch.distributed.run --standalone --nproc-per-node 2 train.py 0"
    record = measured(request_of("training", settings(command) | {"implementations": "together"}))
    assert record.samples["straggler"] == {"rank": 1, "cause": "step"}


def test_each_remedy_keeps_the_losses():
    config = {"device": "cuda", "families": "training", "training": settings("train.py 0")}
    write("my.yaml", json.dumps(config))
    plain = trial(name := "workers0-prefetch2-threads1")
    for remedy in plain.samples["remedies"]:
        losses = trial(f"{name}-{remedy}").samples["losses"]
        assert losses == pytest.approx(plain.samples["losses"], rel=0.02)
    assert len(plain.samples["remedies"]) == 4


def test_the_models_memory_is_not_given_as_the_loaders():
    write(
        "my.yaml",
        json.dumps({"device": "cuda", "families": "training", "training": settings("train.py 0")}),
    )
    rows = {one.cell.implementation: one for one in measure().records}
    assert value_of(rows["together"], "peak_gpu_memory") > 0
    assert "served other rows" in rows["loader"].metrics["peak_gpu_memory"]["missing"]
