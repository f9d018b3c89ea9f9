"""The four models as torch modules."""

import itertools
import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from cellbench.core.spec import Json
from cellbench.suites.models import architecture
from cellbench.suites.models.architecture import EXPANSION, PAD


class Dense(nn.Module):
    def __init__(self, model: Json) -> None:
        super().__init__()
        widths = [architecture.DENSE_INPUTS, *[model["hidden"]] * model["layers"], 1]
        self.layers = nn.ModuleList(itertools.starmap(nn.Linear, itertools.pairwise(widths)))
        self.activation = {"relu": torch.relu_, "tanh": torch.tanh_}[model["activation"]]

    def forward(self, values: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            values = layer(self.activation(values) if index else values)
        return values


class NormedConvolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int, stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs, architecture.NORM_EPSILON, architecture.NORM_MOMENTUM)

    def forward(self, values: Tensor) -> Tensor:
        values = self.conv(values)
        if self.training and values.numel() == values.shape[1]:
            # torch refuses one value for each channel. Twice that value has its mean and variance.
            return self.norm(torch.cat([values, values]))[:1]
        return self.norm(values)


class Bottleneck(nn.Module):
    def __init__(self, block: architecture.Block) -> None:
        super().__init__()
        outputs = block.width * EXPANSION
        self.reduce = NormedConvolution(block.inputs, block.width, 1)
        self.spatial = NormedConvolution(block.width, block.width, 3, block.stride)
        self.expand = NormedConvolution(block.width, outputs, 1)
        self.shortcut: nn.Module = nn.Identity()
        if block.has_shortcut:
            self.shortcut = NormedConvolution(block.inputs, outputs, 1, block.stride)

    def forward(self, values: Tensor) -> Tensor:
        branch = self.expand(self.spatial(self.reduce(values).relu_()).relu_())
        branch += self.shortcut(values)
        return torch.relu_(branch)


class Cnn(nn.Module):
    def __init__(self, model: Json) -> None:
        super().__init__()
        blocks = list(architecture.resnet_blocks(model))
        self.stem = NormedConvolution(3, model["width"], 7, 2)
        self.blocks = nn.Sequential(*map(Bottleneck, blocks))
        self.head = nn.Linear(blocks[-1].width * EXPANSION, model["classes"])

    def forward(self, images: Tensor) -> Tensor:
        # The pixels lie as B×H×W×3, so this view is channels-last.
        values = images.permute(0, 3, 1, 2).to(self.head.weight.dtype) / 255
        values = functional.max_pool2d(self.stem(values).relu_(), 3, 2, 1)
        return self.head(self.blocks(values).mean((2, 3)))


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = architecture.head_count(width)
        self.query, self.key, self.value, self.output = (nn.Linear(width, width) for _ in range(4))
        self.norm = nn.LayerNorm(width, architecture.NORM_EPSILON)

    def forward(self, values: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        query, key, value = (
            part.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for part in (self.query(values), self.key(memory), self.value(memory))
        )
        mixed = functional.scaled_dot_product_attention(query, key, value, mask)
        return self.norm(values + self.output(mixed.transpose(1, 2).flatten(2)))


class Layer(nn.Module):
    def __init__(self, width: int, *, is_decoder: bool) -> None:
        super().__init__()
        self.own = Attention(width)
        self.cross = Attention(width) if is_decoder else None
        self.widen = nn.Linear(width, width * EXPANSION)
        self.narrow = nn.Linear(width * EXPANSION, width)
        self.norm = nn.LayerNorm(width, architecture.NORM_EPSILON)

    def forward(self, values: Tensor, mask: Tensor, *memory_and_mask: Tensor) -> Tensor:
        values = self.own(values, values, mask)
        if self.cross:
            values = self.cross(values, *memory_and_mask)
        return self.norm(values + self.narrow(self.widen(values).relu()))


class Transformer(nn.Module):
    positions: Tensor

    def __init__(self, model: Json) -> None:
        super().__init__()
        width, vocabulary, layers = model["width"], model["vocabulary"], range(model["layers"])
        self.scale = math.sqrt(width)
        self.encoder_embedding = nn.Embedding(vocabulary, width)
        self.decoder_embedding = nn.Embedding(vocabulary, width)
        self.encoder = nn.ModuleList(Layer(width, is_decoder=False) for _ in layers)
        self.decoder = nn.ModuleList(Layer(width, is_decoder=True) for _ in layers)
        self.head = nn.Linear(width, vocabulary)
        table = architecture.positions(
            max(model["sequence"], model.get("target_sequence", 0)), width
        )
        self.register_buffer("positions", torch.from_numpy(table))

    def forward(self, source: Tensor, target: Tensor) -> Tensor:
        length = target.shape[1]
        source_mask = (source != PAD)[:, None, None, :]
        causal = torch.ones(length, length, dtype=torch.bool, device=target.device).tril()
        target_mask = (target != PAD)[:, None, None, :] & causal
        memory = self.encoder_embedding(source) * self.scale + self.positions[: source.shape[1]]
        for layer in self.encoder:
            memory = layer(memory, source_mask)
        values: Tensor = self.decoder_embedding(target) * self.scale + self.positions[:length]
        for layer in self.decoder:
            values = layer(values, target_mask, memory, source_mask)
        return self.head(values)


class Lstm(nn.Module):
    def __init__(self, model: Json) -> None:
        super().__init__()
        self.lstm = nn.LSTM(architecture.LSTM_INPUTS, model["hidden"], batch_first=True)
        nn.init.zeros_(self.lstm.get_parameter("bias_hh_l0")).requires_grad_(False)  # one bias
        self.head = nn.Linear(model["hidden"], 1)

    def forward(self, values: Tensor) -> Tensor:
        # On CUDA, autocast would run cuDNN's LSTM in float16, whichever type it was asked for.
        casts = values.is_cuda and torch.is_autocast_enabled("cuda")
        return self.head((self.states_in_bf16(values) if casts else self.lstm(values)[0])[:, -1])

    def states_in_bf16(self, values: Tensor) -> Tensor:
        # cuDNN takes one buffer, in this order. flatten_parameters() passes over bfloat16.
        stored = dict(self.lstm.named_parameters())
        flat = torch.cat([weight.flatten() for weight in stored.values()]).bfloat16()
        parts = torch.split(flat, [weight.numel() for weight in stored.values()])
        weights = {
            name: part.view_as(stored[name]) for name, part in zip(stored, parts, strict=True)
        }
        with torch.autocast(values.device.type, enabled=False):
            return torch.func.functional_call(self.lstm, weights, values.bfloat16())[0]


def _token_loss(logits: Tensor, labels: Tensor) -> Tensor:
    return functional.cross_entropy(logits.flatten(0, 1), labels.flatten().long(), ignore_index=PAD)


MODELS: dict[str, tuple[Callable[[Json], nn.Module], Callable[[Tensor, Tensor], Tensor]]] = {
    "dense": (Dense, functional.binary_cross_entropy_with_logits),
    "cnn": (Cnn, lambda logits, labels: functional.cross_entropy(logits, labels.long())),
    "transformer": (Transformer, _token_loss),
    "lstm": (Lstm, functional.mse_loss),
}
