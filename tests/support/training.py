"""Real training scripts, through the jobs of a run."""

import json
import os
import textwrap
from pathlib import Path

import pytest

from cellbench.analysis.results import load_family
from cellbench.core.cell import Cell
from cellbench.jobs.measure import ensure_cell
from cellbench.jobs.validate import tasks_on_demand
from cellbench.storage.store import Store
from cellbench.suites.training.diagnosis import diagnose
from support import jobs
from support.project import BIN

ROWS = ["together", "step", "loader"]
HEAD = """
import os, sys, time, torch
from torch.utils.data import DataLoader, Dataset, IterableDataset
weight = torch.ones(1, requires_grad=True)
def step(seconds=0.004):
    weight.sum().backward()
    time.sleep(seconds)
"""
# Only `spend` moves this clock, so that each figure follows from arithmetic.
OWN_CLOCK = """
import multiprocessing
now = multiprocessing.RawValue("d", 1)
sys.modules["cellbench.worker.clock"].wall_seconds = lambda: now.value
def spend(seconds):
    if seconds: now.value += seconds
class Rows(Dataset):
    def __init__(self, count, seconds=0): self.count, self.seconds = count, seconds
    def __len__(self): return self.count
    def __getitem__(self, index): spend(self.seconds); return index
def step(seconds=1):
    weight.sum().backward()
    spend(seconds)
"""


@pytest.fixture(autouse=True)
def own_python(monkeypatch):
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)


def configure(script, rows=("together",), command="python train.py", recipe=(), shared=(), **own):
    jobs.write("train.py", HEAD + textwrap.dedent(script))
    section = {"seconds": 0, "warmup_seconds": 0, "implementations": rows, **own}
    section = {"recipes": {"mine": {"command": command, **dict(recipe)}}, **section}
    config = {"device": "cpu", "busy_limit": 1, "families": ["training"], "training": section}
    jobs.write("my.yaml", json.dumps(config | dict(shared)))


def measure(*given, **named):
    configure(*given, **named)
    return jobs.measure()


def answer(script, head=OWN_CLOCK, **named):
    assert not measure(head + textwrap.dedent(script), ROWS, **named).failures
    [found] = diagnose(load_family(Store(Path("results")), "training"))
    return found


def trial(name):
    cell = Cell("training", name, "mine", 1, 1)
    [task] = tasks_on_demand(jobs.request(), [cell], {})
    return ensure_cell(task, cell, "") or pytest.fail(task.store.last_failure(cell))
