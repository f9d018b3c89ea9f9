"""Two real ranks over gloo."""

import json
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from cellbench.suites.training import words
from support.training import HEAD, answer, measure, own_python  # noqa: F401

pytestmark = pytest.mark.heavy

# The buffers of the norm make the ranks meet before the forward pass too.
RANK = """
meeting = "file://" + os.environ["TMPDIR"] + "/meeting"
torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=2)
class Rows(Dataset):
    def __len__(self): return 9999
    def __getitem__(self, index):
        time.sleep(0.1 * (slow == "loader" and rank))
        return torch.randn(2)
layers = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2))
model = torch.nn.parallel.DistributedDataParallel(layers)
for count, batch in enumerate(DataLoader(Rows(), 2)):
    if slow == "exit" and rank and count == 4: sys.exit("no more data")
    if slow == "error" and rank and count == 4: {}["mine"]
    loss = model(batch).sum()
    time.sleep(0.3 if slow == "step" and not rank else 0.1)
    loss.backward()
"""
LAUNCHED = f'rank, slow = int(os.environ["RANK"]), sys.argv[1]\n{RANK}'
TORCHRUN = "python -m torch.distributed.run --standalone --local-addr 127.0.0.1 --nproc-per-node 2"


def leftovers():
    own = psutil.process_iter(["cwd", "cmdline"])
    return [p for p in own if p.info["cwd"] == str(Path.cwd()) and "train.py" in p.info["cmdline"]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slow", "straggler", "told"),
    [
        ("loader", 1, "Rank 1 is a straggler, and its loader is late"),
        ("step", 0, "Rank 0 is a straggler, and its compute is late"),
        ("none", None, "No rank is a straggler"),
    ],
)
def test_a_straggler_is_named_with_its_cause(slow, straggler, told):
    command = f"RANK=1 python train.py {slow} & RANK=0 python train.py {slow}"
    found = answer(LAUNCHED, "", command=command)
    own = json.loads(json.dumps(found.to_json()))
    assert own["straggler"] == straggler and words.details(found)[0].startswith(told)
    assert [one["rank"] for one in own["ranks"]] == [0, 1] and not leftovers()
    assert found.first.samples["sample_count"] == 2 * 2 * found.first.samples["step_count"]
    assert (own["bound"] == "loader") == (slow == "loader")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slow", "told"), [("error", "KeyError: 'mine'"), ("exit", "no more data")]
)
def test_a_ranks_own_error_is_shown_through_its_launcher(slow, told):
    [failure] = measure(LAUNCHED, command=f"{TORCHRUN} train.py {slow}").failures
    assert f"the script failed with exit status 1: {told}." in failure and not leftovers()


@pytest.mark.slow
def test_of_several_nodes_this_one_is_measured_and_that_is_said(tmp_path):
    script = LAUNCHED.replace('"file://" + os.environ["TMPDIR"]', repr(f"file://{tmp_path}/node"))
    (tmp_path / "node").mkdir()
    other = [sys.executable, "-c", f"import os; os.environ['RANK'] = '1'\n{HEAD}{script}", "none"]
    with subprocess.Popen(other, stderr=subprocess.DEVNULL) as node:
        try:
            record = measure(
                script, command="RANK=0 python train.py none", allow_write="node"
            ).record
        finally:
            node.kill()
    assert "only this node's 1 of the 2 ranks are measured" in record.notes[0]
    rate = record.samples["sample_count"] / sum(record.samples["round_seconds"])
    assert record.metrics["throughput"]["value"] == pytest.approx(2 * rate)
