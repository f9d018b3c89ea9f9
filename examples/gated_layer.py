"""A torch module as a benchmark. With COMPILE=1 among its variables, it runs compiled."""

import os

import torch
from torch import nn


class GatedLayer(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.linear = nn.Linear(width, 2 * width)

    def forward(self, inputs):
        values, gates = self.linear(self.norm(inputs)).chunk(2, dim=-1)
        return inputs + values * nn.functional.gelu(gates, approximate="tanh")


def build(context):
    width = context.params["width"]
    module = GatedLayer(width).to(context.device).eval().requires_grad_(False)
    if os.environ.get("COMPILE") == "1":
        module = torch.compile(module, fullgraph=True)
    inputs = torch.randn(context.batch, width, device=context.device)
    return lambda: module(inputs)
