"""A backend whose true speed is known: each sample sleeps for SAMPLE_SECONDS.

STALL=worker holds up the first worker's first batch, and STALL=consumer holds up the process
that reads it, each for 2.5 batch times.
"""

import os
import time

import torch
from torch.utils.data import DataLoader, get_worker_info

SAMPLE_SECONDS = float(os.environ["SAMPLE_SECONDS"])
STALL_BATCHES = 2.5


def build(context):
    sample = torch.zeros((3, context.size, context.size), dtype=torch.uint8)
    if os.environ["STALL"] == "worker" and get_worker_info().id == 0:
        time.sleep(STALL_BATCHES * context.batch * SAMPLE_SECONDS)

    def load(path):
        time.sleep(SAMPLE_SECONDS)
        return sample

    return load


def stalling_batches(loader, batches_of=DataLoader.__iter__):
    batches = batches_of(loader)
    first = next(batches)
    time.sleep(STALL_BATCHES * loader.batch_size * SAMPLE_SECONDS)
    yield first
    yield from batches


if os.environ["STALL"] == "consumer":
    DataLoader.__iter__ = stalling_batches
