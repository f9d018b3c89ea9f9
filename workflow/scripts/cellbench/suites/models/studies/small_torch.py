"""The small applications on torch. A script that stands alone, as an application would.

python small_torch.py FAMILY DEVICE PRECISION
"""

# ruff: noqa: E402 (the clock is read before the imports)
import sys
import time

MAIN_NS, AT_START = time.monotonic_ns(), set(sys.modules)

import json
import os

import torch
from torch import Tensor, nn


class Lstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(15, 128, batch_first=True), nn.Linear(128, 1)
        nn.init.zeros_(self.lstm.get_parameter("bias_hh_l0")).requires_grad_(False)  # one bias

    def forward(self, values: Tensor) -> Tensor:
        return self.head(self.lstm(values)[0][:, -1])


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.source, self.target = nn.Embedding(128, 32), nn.Embedding(128, 32)
        self.encoder = nn.TransformerEncoderLayer(32, 4, 64, dropout=0, batch_first=True)
        self.decoder = nn.TransformerDecoderLayer(32, 4, 64, dropout=0, batch_first=True)
        self.head = nn.Linear(32, 128)

    def forward(self, tokens: Tensor) -> Tensor:
        angles = torch.arange(8)[:, None] / 10000 ** (torch.arange(0, 32, 2) / 32)
        positions = torch.stack([angles.sin(), angles.cos()], -1).flatten(1).to(self.head.weight)
        is_later = torch.ones(8, 8, dtype=torch.bool, device=tokens.device).triu(1)
        memory = self.encoder(self.source(tokens) * 32**0.5 + positions)
        return self.head(self.decoder(self.target(tokens) * 32**0.5 + positions, memory, is_later))


def build(kind: str) -> tuple[nn.Module, Tensor]:
    if kind == "transformer":
        return Transformer(), torch.ones(2, 8, dtype=torch.long)
    if kind == "lstm":
        return Lstm(), torch.full((2, 8, 15), 0.1)
    if kind == "dense":
        layers = (nn.Linear(28, 128), nn.ReLU(), nn.Linear(128, 128), nn.ReLU(), nn.Linear(128, 1))
        return nn.Sequential(*layers), torch.full((2, 28), 0.1)
    return nn.Sequential(
        *(nn.Conv2d(3, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(2048, 128), nn.ReLU(), nn.Linear(128, 10)),
    ), torch.full((2, 3, 32, 32), 0.1)


def predict(kind: str, device: str, precision: str) -> tuple[int, int, Tensor]:
    dtype = torch.bfloat16 if precision == "bf16" else torch.float32
    model, inputs = build(kind)
    model.to(device, dtype).eval()
    with torch.no_grad():
        output = model(inputs.to(device, dtype if inputs.is_floating_point() else None)).cpu()
    sizes = [(weight.numel(), weight.requires_grad) for weight in model.parameters()]
    return sum(size for size, trains in sizes if trains), sum(size for size, _ in sizes), output


if __name__ == "__main__":
    kind, device, precision = sys.argv[1:]
    parameters, stored, output = predict(kind, device, precision)
    ready_ns = time.monotonic_ns()
    told = {
        **{"main_ns": MAIN_NS, "ready_ns": ready_ns, "engine": "torch"},
        **{"device": device, "precision": precision},
        **{"parameters": parameters, "stored_parameters": stored},
        **{"output_values": output.numel(), "first": float(output.flatten()[0])},
    }
    if os.environ.get("LIST_MODULES"):
        files = (
            getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - AT_START
        )
        told["modules"] = [__file__, *(file for file in files if isinstance(file, str))]
    print("STARTUP_READY", json.dumps(told))
