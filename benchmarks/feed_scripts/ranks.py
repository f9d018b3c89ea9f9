"""A rank of two. Its argument says what is slow on rank 1: loader, step or nothing."""

import sys
import time

import torch
from torch import nn

torch.distributed.init_process_group("gloo")
slow = sys.argv[1] if torch.distributed.get_rank() else ""


class Samples(torch.utils.data.Dataset):
    def __len__(self):
        return 100_000

    def __getitem__(self, index):
        time.sleep(0.005 if slow == "loader" else 0.0005)
        return torch.randn(64)


layers = nn.Sequential(nn.Linear(64, 512), nn.BatchNorm1d(512), nn.ReLU(), nn.Linear(512, 512))
model = nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.AdamW(model.parameters())
for batch in torch.utils.data.DataLoader(Samples(), 8, num_workers=1):
    loss = model(batch).pow(2).mean()
    time.sleep(0.03 if slow == "step" else 0.02)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
