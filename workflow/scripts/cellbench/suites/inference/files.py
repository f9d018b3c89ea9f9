"""Finds a model's files, on this machine or on the Hugging Face hub. None of them is run here."""

import errno
import functools
import json
import os
import re
from pathlib import Path
from typing import Any

from cellbench.suite import BadInput, Json, need_extra
from cellbench.suites.inference.settings import FOLDER, GGUF, ModelRecipe, Source

_SAFE_WEIGHTS = ("model*.safetensors", "model.safetensors.index.json")
_PICKLED_WEIGHTS = ("pytorch_model*.bin", "pytorch_model.bin.index.json")
_GENERATORS = ("ForCausalLM", "LMHeadModel", "ForConditionalGeneration")
_GGUF_PART = re.compile(r"-\d{5}-of-(\d{5})\.gguf$")
_OF_THE_PROCESSOR = (
    *(
        "config.json",
        "*processor_config.json",
        "sentence_bert_config.json",
        "1_Pooling/config.json",
    ),
    *("tokenizer*.json", "vocab.*", "merges.txt", "*.model", "*_tokens*.json"),
    *("generation_config.json", "chat_template.jinja"),
)


def need_hub(source: Source, *more_extras: str) -> None:
    if source.repository:
        need_extra("hub", "huggingface_hub", "a model on the hub", *more_extras)


def find_model(source: Source, recipe: ModelRecipe, place: str, *, refreshes: bool = False) -> Path:
    if source.repository:
        path = _download(source, recipe, place, refreshes) / source.path
    else:
        path = Path(source.path)
    if source.kind == FOLDER:
        _check_folder(path, source, recipe, place)
    elif not path.is_file():
        raise BadInput(f"{place}: {recipe.model} does not exist. Check the path.")
    return path


def read_json(folder: str | Path | None, name: str, place: str) -> Json:
    """Empty if there is no such file."""
    if not (folder and (file := Path(folder, name)).is_file()):
        return {}
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise BadInput(f"{place}: {file} is damaged ({error}). Mend it.") from None


def generates(config: Json) -> bool:
    """By its config.json."""
    names = config.get("architectures")
    return isinstance(names, list) and any(str(name).endswith(_GENERATORS) for name in names)


def find_config(source: Source, recipe: ModelRecipe, place: str) -> Json:
    """Of a folder, without fetching its weights."""
    if source.repository:
        return read_json(_fetch(source, recipe, place, ["config.json"]), "config.json", place)
    return read_json(source.path, "config.json", place)


def gguf_parts(file: Path) -> list[Path]:
    """A large model comes in several, of which llama.cpp is given the first."""
    if not (part := _GGUF_PART.search(file.name)):
        return [file]
    names = (f"-{at + 1:05}-of-{part[1]}.gguf" for at in range(int(part[1])))
    return [file.with_name(_GGUF_PART.sub(name, file.name)) for name in names]


def folder_files(folder: Path, recipe: ModelRecipe) -> list[Path]:
    """Those on which the model depends."""
    code = list(folder.glob("*.py")) if recipe.trust_remote_code else []
    return sorted([*processor_files(folder), *weight_files(folder), *code])


def processor_files(folder: Path) -> list[Path]:
    return sorted({file for pattern in _OF_THE_PROCESSOR for file in folder.glob(pattern)})


def processor_folder(path: Path) -> Path | None:
    """The model's own. An ONNX file often lies in a folder within that."""
    near = (
        [path]
        if path.is_dir()
        else [path.parent, *[path.parent.parent] * (path.parent.name == "onnx")]
    )
    return next((folder for folder in near if (folder / "config.json").is_file()), None)


def weight_files(folder: Path) -> list[Path]:
    safe, pickled = (
        [file for pattern in patterns for file in folder.glob(pattern)]
        for patterns in (_SAFE_WEIGHTS, _PICKLED_WEIGHTS)
    )
    return safe or pickled


def _check_folder(folder: Path, source: Source, recipe: ModelRecipe, place: str) -> None:
    name = f"{place}: {recipe.model}"
    if not folder.is_dir():
        hint = "" if folder.exists() else " If it is on the hub, put hf: before its name."
        raise BadInput(
            f"{name} is no folder. Name a timm or Transformers model, an .onnx or .gguf file, or "
            f"FILE.py:FUNCTION.{hint}"
        )
    try:
        config = json.loads((folder / "config.json").read_bytes())
        has_own_code = "auto_map" in config and "model_type" not in config
    except (OSError, ValueError, TypeError) as error:
        raise BadInput(
            f"{name} has no readable config.json ({error}), so it is no timm or Transformers "
            "model. Name another, or load it in a function."
        ) from None
    files = weight_files(folder)
    if has_own_code and not recipe.trust_remote_code:
        raise BadInput(f"{name} needs its own code. If you trust it, give trust_remote_code.")
    if any(".safetensors" in file.name for file in files) or (files and recipe.allow_pickle):
        return
    remedy = "Pickled weights can run code: if you trust its pytorch_model.bin, give allow_pickle."
    if exported := _onnx_files(folder, source):
        remedy = f"To run its ONNX file, name {recipe.model.partition('@')[0]}/{exported[0]}."
    raise BadInput(f"{name} has no model.safetensors. {remedy}")


def _onnx_files(folder: Path, source: Source) -> list[str]:
    names = [str(file.relative_to(folder)) for file in folder.rglob("*.onnx")]
    if source.repository:
        try:
            names = _hub().list_repo_files(source.repository, revision=source.revision)
        except Exception:  # it is only a hint, and the hub's client has errors of many kinds
            return []
    return sorted((name for name in names if name.endswith(".onnx")), key=len)


def _hub() -> Any:
    import huggingface_hub.utils  # late: it is an extra

    huggingface_hub.utils.disable_progress_bars()
    return huggingface_hub


def _fetch(
    source: Source, recipe: ModelRecipe, place: str, patterns: list[str], refreshes: bool = True
) -> Path:
    """Without a network, the files that were fetched earlier serve."""
    try:
        folder = _hub().snapshot_download(
            source.repository,
            revision=source.revision,
            allow_patterns=patterns,
            local_files_only=not refreshes,
        )
    except Exception as error:  # the hub's client has errors of many kinds
        if not refreshes:
            return _fetch(source, recipe, place, patterns)
        raise BadInput(f"{place}: {recipe.model}: {_explain(error)}") from None
    return Path(folder)


def _download(source: Source, recipe: ModelRecipe, place: str, refreshes: bool) -> Path:
    """Only the files that may be used."""
    fetch = functools.partial(_fetch, source, recipe, place, refreshes=refreshes)
    if source.kind == GGUF:
        return fetch(list(map(str, gguf_parts(Path(source.path)))))
    if source.path:  # with any external weights, as in model.onnx_data
        return fetch([f"{source.path}*", *_OF_THE_PROCESSOR])
    code = ["*.py"] if recipe.trust_remote_code else []
    folder = fetch([*_OF_THE_PROCESSOR, *_SAFE_WEIGHTS, *code])
    needs_pickle = recipe.allow_pickle and not any(folder.glob(_SAFE_WEIGHTS[0]))
    return fetch([*_PICKLED_WEIGHTS]) if needs_pickle else folder


def _explain(error: BaseException) -> str:
    cause = error.__cause__ or error
    if any(os.strerror(code) in f"{error} {cause}" for code in (errno.ENOSPC, errno.EDQUOT)):
        return "it cannot be fetched, as the disk is full. Free some space, or set HF_HUB_CACHE."
    responses = (getattr(one, "response", None) for one in (error, cause))
    status = next((one.status_code for one in responses if one is not None), None)
    if status in (401, 403, 404):
        return (
            f"the hub has no such model or revision, or does not let you read it (HTTP {status}). "
            "Check the name; for a private or gated model, run: hf auth login"
        )
    if type(error).__name__ == "HFValidationError":
        return "this is no valid name. Write hf:OWNER/NAME."
    return (
        f"it is not on this machine, and cannot be fetched ({str(cause).partition('.')[0]}). "
        "Check the network and HF_HUB_OFFLINE, or name a folder that holds the model."
    )
