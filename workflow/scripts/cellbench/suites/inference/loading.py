"""Loads a torch model: from the user's function, or a timm or Transformers folder."""

import dataclasses
import importlib
import inspect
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

from cellbench.suite import CellFailed, Json, load_function, package_of
from cellbench.suites.inference.batches import Layout
from cellbench.suites.inference.inputs import USUAL_TOKENS
from cellbench.suites.inference.samples import PIXEL_MASK, PIXELS, TOKEN_TYPES
from cellbench.suites.inference.tools.processor import usual_image_shapes

WEIGHTS_FILE = "weights.pt"
_RESIZES = "interpolate_pos_encoding"


@dataclasses.dataclass
class Model:
    module: nn.Module
    inputs: tuple[Any, ...] | dict[str, Any]
    notes: list[str] = dataclasses.field(default_factory=list)
    makes_layers_late: bool = False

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


def tensors_in(value: object, name: str = "") -> Iterator[tuple[str, Tensor]]:
    """Each with a name, from its keys or places."""
    if isinstance(value, Tensor):
        yield name or "0", value
    elif isinstance(value, Mapping):
        for key, part in value.items():
            yield from tensors_in(part, f"{name}.{key}" if name else str(key))
    elif dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        yield from tensors_in({one.name: getattr(value, one.name) for one in fields}, name)
    elif isinstance(value, list | tuple):
        yield from tensors_in(dict(enumerate(value)), name)


def import_libraries(model: Json) -> None:
    if model["kind"] != "function":
        os.environ["HF_HUB_OFFLINE"] = "1"  # a config may name code on the hub
        importlib.import_module("timm") if _is_timm(model) else _transformers_class(model)


def load_model(model: Json, batch: int, captured: str = "") -> Model:
    """With a `captured` folder, a function's module gets the weights that every row has."""
    random.seed(0)
    np.random.seed(0)
    torch.manual_seed(0)
    if model["kind"] == "function":
        loaded = _call(model, batch)
    else:
        import_libraries(model)
        loaded = (
            _load_timm(model, batch)
            if _is_timm(model)
            else _load_transformers(model, batch, captured)
        )
    loaded.module.eval().cpu()
    torch.set_float32_matmul_precision("highest")  # after the user's code, which may allow TF32
    torch.backends.cudnn.allow_tf32 = False
    if model["kind"] == "function":
        file = Path(captured, WEIGHTS_FILE)
        _give_weights(loaded, torch.load(file, mmap=True, weights_only=True) if captured else None)
    return loaded


def _give_weights(loaded: Model, saved: dict[str, Tensor] | None) -> None:
    """A module may make its layers in its first forward pass."""
    known = {name for name, own in loaded.weights().items() if not nn.parameter.is_lazy(own)}
    if saved is None or saved.keys() - known:
        arguments, keywords = loaded.arguments(
            [one.cpu().clone() for one in loaded.tensors.values()]
        )
        with torch.no_grad():
            loaded.module(*arguments, **keywords)
        loaded.module.eval()
        loaded.makes_layers_late = bool(loaded.weights().keys() - known)
    for name, weight in loaded.weights().items():
        if saved and name in saved and saved[name].shape == weight.shape:
            weight.data = saved[name]


def paths_of(model: Json, captured: str) -> dict[str, str]:
    """The variables that its `loading_lines` read."""
    if model["kind"] != "function":
        return {"path": model["path"]}
    root, _ = package_of(Path(model["path"]))
    return {"path": str(root), "weights": str(Path(captured, WEIGHTS_FILE))}


def loading_lines(model: Json, batch: int, loaded: Model) -> list[str]:
    """Python that sets `model`, and `form`: its arguments, with tensors where the inputs go."""
    if model["kind"] == "function":
        source = Path(model["path"])
        name = ".".join([*package_of(source)[1], source.stem])
        context = f"batch={batch}, seed=0, device='cpu', image_size={model['image_size']}"
        first_call = (
            f"model.eval()({'**' if loaded.takes_keywords else '*'}form)  # makes its layers"
        )
        return [
            "import importlib, sys, types",
            "sys.path.insert(0, path)",
            f"build = importlib.import_module({name!r}).{model['function']}",
            f"model, form = build(types.SimpleNamespace({context}))",
            "form = dict(form)"
            if loaded.takes_keywords
            else "form = (form,) if torch.is_tensor(form) else tuple(form)",
            *[first_call] * loaded.makes_layers_late,
            "saved = torch.load(weights)",
            "for name, weight in [*model.named_parameters(), *model.named_buffers()]:",
            "    if name in saved and saved[name].shape == weight.shape:",
            "        weight.data = saved[name]",
            "torch.set_float32_matmul_precision('highest')",
        ]
    if _is_timm(model):
        options = "".join(f", {key}={value}" for key, value in _timm_options(model).items())
        return [
            "import timm",
            f"model = timm.create_model('local-dir:' + path, pretrained=True{options})",
            "form = (torch.empty(0),)",
        ]
    trust = ", trust_remote_code=True" * model["trust_remote_code"]
    kind, parts = _transformers_class(model).__name__, dict(loaded.inputs).items()
    form = ", ".join(f"{k}={'torch.empty(0)' if isinstance(v, Tensor) else v}" for k, v in parts)
    return [
        "import transformers",
        f"model = transformers.{kind}.from_pretrained(path, dtype=torch.float32{trust})",
        "model.config.use_cache = False",
        f"form = dict({form})",
    ]


def _call(model: Json, batch: int) -> Model:
    build = load_function(model["path"], model["function"])
    built = build(
        SimpleNamespace(batch=batch, seed=0, device="cpu", image_size=model["image_size"])
    )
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
    module = timm.create_model(
        f"local-dir:{model['path']}", pretrained=True, **_timm_options(model)
    )
    channels, *sides = module.pretrained_cfg["input_size"]
    sides = [model["image_size"] or side for side in sides]
    return Model(module, (torch.randn(batch, channels, *sides),))


def _timm_options(model: Json) -> Json:
    is_fixed = _config(model)["pretrained_cfg"].get("fixed_input_size")
    return {"img_size": model["image_size"]} if is_fixed and model["image_size"] else {}


def _transformers_class(model: Json) -> Any:
    import transformers

    name = (_config(model).get("architectures") or [""])[0]
    kind = getattr(transformers, name, None)
    is_model = isinstance(kind, type) and issubclass(kind, transformers.PreTrainedModel)
    return kind if is_model else transformers.AutoModel


def _load_transformers(model: Json, batch: int, captured: str) -> Model:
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
    taken = inspect.signature(module.forward).parameters
    if module.main_input_name == PIXELS:
        shapes = _image_shapes(model, config, captured)
        inputs: Json = {PIXELS: torch.randn(batch, *shapes[PIXELS])}
        if PIXEL_MASK in shapes and PIXEL_MASK in taken:
            inputs[PIXEL_MASK] = torch.ones(batch, *shapes[PIXEL_MASK], dtype=torch.int64)
        if model["image_size"] and _RESIZES in taken:
            inputs[_RESIZES] = True
        return Model(module, inputs, notes)
    if module.main_input_name != "input_ids" or config.is_encoder_decoder:
        raise CellFailed("it is no image model or text encoder; load it in a function of your own")
    most = getattr(config, "max_position_embeddings", USUAL_TOKENS)
    tokens = torch.randint(
        config.vocab_size, (batch, model["sequence_length"] or min(USUAL_TOKENS, most))
    )
    inputs = {"input_ids": tokens, "attention_mask": torch.ones_like(tokens)}
    if TOKEN_TYPES in taken and getattr(config, "type_vocab_size", 0) > 1:
        inputs[TOKEN_TYPES] = torch.randint_like(tokens, 2)
    return Model(module, inputs, notes)


def _image_shapes(model: Json, config: Any, captured: str) -> dict[str, Sequence[int]]:
    """What its processor makes. The config may give the size at which it was trained."""
    if captured:  # where a size is a range, real inputs take the place of these
        shapes = ((name, one["shape"][1:]) for name, one in Layout.read(captured).inputs.items())
        return {name: [n if isinstance(n, int) else 1 for n in sizes] for name, sizes in shapes}
    if Path(model["path"], "preprocessor_config.json").is_file():
        return usual_image_shapes(model)
    if not (side := model["image_size"] or getattr(config, "image_size", None)):
        raise CellFailed("nothing in its folder tells the size of its images; give image_size")
    sides = (side, side) if isinstance(side, int) else side
    return {PIXELS: (getattr(config, "num_channels", 3), *sides)}
