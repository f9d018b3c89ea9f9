"""A loader of known cost: each sample computes for COMPUTE_MS, then sleeps for SLEEP_MS.

`hashing` does a fixed amount of real work instead, times WORK.
"""

import hashlib
import os
import time

import torch


def build(context):
    sample = torch.zeros((3, context.size, context.size), dtype=torch.uint8)
    compute, sleep = (float(os.environ[name]) / 1e3 for name in ("COMPUTE_MS", "SLEEP_MS"))

    def load(path):
        end = time.thread_time() + compute
        while time.thread_time() < end:
            pass
        if sleep:
            time.sleep(sleep)
        return sample

    return load


def hashing(context):
    sample = torch.zeros((3, context.size, context.size), dtype=torch.uint8)
    block = bytes(int(1e6 * float(os.environ["WORK"])))

    def load(path):
        hashlib.md5(block).digest()
        return sample

    return load
