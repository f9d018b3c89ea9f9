"""A model whose step is mostly its optimizer's. With an argument, it prints its samples/s."""

import sys
import time

import torch
from torch import nn

model = nn.Sequential(nn.Linear(256, 2048), nn.GELU(), nn.Linear(2048, 2048), nn.Linear(2048, 10))
optimizer = torch.optim.AdamW(model.parameters(), 1e-5)
data = torch.utils.data.TensorDataset(torch.randn(80_000, 256), torch.randint(10, [80_000]))
# ADVICE
for count, (inputs, labels) in enumerate(torch.utils.data.DataLoader(data, 16, shuffle=True)):
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()
    if count == 20:
        started = time.perf_counter()
    if count > 20 and sys.argv[1:] and (seconds := time.perf_counter() - started) > 4:
        print(16 * (count - 20) / seconds)
        break
