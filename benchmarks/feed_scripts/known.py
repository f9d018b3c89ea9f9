"""A script of known cost: LOADING STEP WORKERS, where a cost is `sleep:MS` or `spin:MS`.

With a fourth word, it times that row by hand, and prints samples/s.
"""

import hashlib
import itertools
import sys
import time

import torch

BATCH, BLOCK = 8, bytes(2**16)


def spend(cost, share=1.0):
    kind, milliseconds = cost.split(":")
    if kind == "sleep":
        time.sleep(share * float(milliseconds) / 1e3)
        return
    until = time.thread_time() + share * float(milliseconds) / 1e3
    while time.thread_time() < until:
        hashlib.md5(BLOCK).digest()


class Planted:
    def __call__(self, x):
        spend(sys.argv[1], 0.6)
        return x


def lighten(x):
    spend(sys.argv[1], 0.25)
    return x


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        spend(sys.argv[1], 0.15)
        return lighten(Planted()(index))


def step(batch):
    (weight * batch).sum().backward()
    spend(sys.argv[2])


def by_hand(batches, step):
    for batch in itertools.islice(batches, 16):
        step(batch)
    started, count = time.perf_counter(), 0
    while count % 8 or time.perf_counter() - started < 4:
        step(next(batches))
        count += 1
    print(count * BATCH / (time.perf_counter() - started))


weight = torch.ones(1, requires_grad=True)
loader = torch.utils.data.DataLoader(Samples(), BATCH, shuffle=True, num_workers=int(sys.argv[3]))
if sys.argv[4:] == ["step"]:
    by_hand(itertools.repeat(torch.ones(BATCH)), step)
elif sys.argv[4:]:
    by_hand(iter(loader), step if sys.argv[4] == "together" else lambda batch: None)
else:
    for batch in loader:
        step(batch)
