"""A model that no remedy can help: its step is mostly work outside torch."""

import hashlib

import torch

model = torch.nn.Linear(16, 4)
optimizer = torch.optim.SGD(model.parameters(), 0.01)
for batch in torch.utils.data.DataLoader(torch.randn(80_000, 16), 8, shuffle=True):
    optimizer.zero_grad()
    model(batch).pow(2).mean().backward()
    optimizer.step()
    hashlib.md5(bytes(10**7)).digest()
