"""Loads a torch model: from the user's function, or a timm or Transformers folder."""

import dataclasses
import itertools
import json
import os
import random
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils import _pytree as pytree

from cellbench.suite import CellFailed, Json, load_function

WEIGHTS_FILE = "weights.pt"
_USUAL_IMAGE_SIDE = 224


@dataclasses.dataclass
class Model:
    module: nn.Module
    inputs: tuple[Any, ...] | dict[str, Any]
    notes: list[str] = dataclasses.field(default_factory=list)

    @property
    def takes_keywords(self) -> bool:
        return isinstance(self.inputs, dict)

    @property
    def tensors(self) -> dict[str, Tensor]:
        """Those among its inputs, named by their keys or places."""
        named = {}
        for path, leaf in pytree.tree_leaves_with_path(self.inputs):
            name = "_".join(re.findall(r"\w+", pytree.keystr(path)))
            if isinstance(leaf, Tensor):
                named[name if self.takes_keywords else f"input{name}"] = leaf
        return named

    def arguments(self, tensors: Sequence[Tensor]) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Its inputs, with these in place of its own tensors."""
        given = iter(tensors)
        inputs = pytree.tree_map_only(Tensor, lambda _: next(given), self.inputs)
        return ((), inputs) if self.takes_keywords else (inputs, {})

    def weights(self) -> dict[str, Tensor]:
        return dict(itertools.chain(self.module.named_parameters(), self.module.named_buffers()))


def tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, Mapping):
        yield from tensors_in(list(value.values()))
    elif dataclasses.is_dataclass(value):
        yield from tensors_in([getattr(value, one.name) for one in dataclasses.fields(value)])
    elif isinstance(value, list | tuple):
        for part in value:
            yield from tensors_in(part)


def load_model(model: Json, batch: int, captured: str = "") -> Model:
    """With a `captured` folder, a function's module gets the weights that every row has."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if model["kind"] == "function":
        loaded = _call(model, batch)
    else:
        os.environ["HF_HUB_OFFLINE"] = "1"  # a config may name code on the hub
        loaded = (_load_timm if _is_timm(model) else _load_transformers)(model, batch)
    loaded.module.eval().cpu()
    if captured and (file := Path(captured, WEIGHTS_FILE)).exists():
        saved = torch.load(file, mmap=True, weights_only=True)
        for name, weight in loaded.weights().items():
            if name in saved and saved[name].shape == weight.shape:
                weight.data = saved[name]
    return loaded


def loading_lines(model: Json, batch: int) -> list[str]:
    """Python that sets `model`."""
    path = model["path"]
    if model["kind"] == "function":
        return [
            "import runpy, types",
            f"build = runpy.run_path({path!r})[{model['function']!r}]",
            f"model, inputs = build(types.SimpleNamespace(batch={batch}, seed=0, device='cpu'))",
        ]
    if _is_timm(model):
        return [
            "import timm",
            f"model = timm.create_model({f'local-dir:{path}'!r}, pretrained=True)",
        ]
    trust = ", trust_remote_code=True" * model["trust_remote_code"]
    kind = _transformers_class(model).__name__
    return [
        "import transformers",
        f"model = transformers.{kind}.from_pretrained({path!r}, dtype=torch.float32{trust})",
    ]


def _call(model: Json, batch: int) -> Model:
    build = load_function(model["path"], model["function"])
    built = build(SimpleNamespace(batch=batch, seed=0, device="cpu"))
    if not (
        isinstance(built, tuple | list) and len(built) == 2 and isinstance(built[0], nn.Module)
    ):
        raise CellFailed(
            f"it returned a {type(built).__name__}; return (module, inputs), with an nn.Module"
        )
    module, inputs = built
    inputs = (inputs,) if isinstance(inputs, Tensor) else inputs
    loaded = Model(module, dict(inputs) if isinstance(inputs, Mapping) else tuple(inputs))
    if not loaded.tensors:
        raise CellFailed("its inputs hold no tensor; return them as a tuple or a dict of tensors")
    if any(weight.dtype in (torch.float16, torch.bfloat16) for weight in module.parameters()):
        raise CellFailed("runtimes are compared in fp32, so return module.float(), and its inputs")
    return loaded


def _config(model: Json) -> Json:
    found: Json = json.loads(Path(model["path"], "config.json").read_bytes())
    return found


def _is_timm(model: Json) -> bool:
    return "pretrained_cfg" in _config(model)


def _load_timm(model: Json, batch: int) -> Model:
    import timm  # late: each model needs only its own library

    if not (model["allow_pickle"] or Path(model["path"], "model.safetensors").is_file()):
        raise CellFailed("timm would look for pickled weights; name its file model.safetensors")
    module = timm.create_model(f"local-dir:{model['path']}", pretrained=True)
    return Model(module, (torch.randn(batch, *module.pretrained_cfg["input_size"]),))


def _transformers_class(model: Json) -> Any:
    import transformers

    name = (_config(model).get("architectures") or [""])[0]
    kind = getattr(transformers, name, None)
    is_model = isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    return kind if is_model else transformers.AutoModel


def _load_transformers(model: Json, batch: int) -> Model:
    if "auto_map" in _config(model) and not model["trust_remote_code"]:
        import transformers

        if _config(model).get("model_type") not in transformers.CONFIG_MAPPING:
            raise CellFailed("it needs its own code; if you trust it, give trust_remote_code")
    module, report = _transformers_class(model).from_pretrained(
        model["path"],
        dtype=torch.float32,
        trust_remote_code=model["trust_remote_code"],
        use_safetensors=None if model["allow_pickle"] else True,
        output_loading_info=True,
    )
    config, notes = module.config, []
    config.use_cache = False
    if missing := sorted(report["missing_keys"]):
        notes.append(f"its files lack {len(missing)} weight(s), which are random: {missing[0]}")
    if module.main_input_name == "pixel_values":
        side = getattr(config, "image_size", _USUAL_IMAGE_SIDE)
        shape = (side, side) if isinstance(side, int) else side
        pixels = torch.randn(batch, getattr(config, "num_channels", 3), *shape)
        return Model(module, {"pixel_values": pixels}, notes)
    if module.main_input_name != "input_ids" or config.is_encoder_decoder:
        raise CellFailed("it is no image model or text encoder; load it in a function of your own")
    length = model["sequence_length"]
    if length > (most := getattr(config, "max_position_embeddings", length)):
        raise CellFailed(f"it takes up to {most} tokens; lower sequence_length")
    tokens = torch.randint(config.vocab_size, (batch, length))
    return Model(module, {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}, notes)
