"""The sections `inference` and `generation`, and the models that their recipes name."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from cellbench.suite import (
    Count,
    Fraction,
    Name,
    OneOrMore,
    Seed,
    Settings,
    UserPath,
    ZeroOrMore,
    split_function,
)

FUNCTION, FOLDER, ONNX, GGUF = "function", "folder", "onnx", "gguf"
USUAL_MAX_LOSS, MOST_INPUTS = 0.01, 10_000
_MS_IN_A_UNIT = {"s": 1e3, "ms": 1.0, "us": 1e-3, "µs": 1e-3}
_HUB_NAME = re.compile(
    r"(?P<repository>[\w.-]+(?:/[\w.-]+)?)(?:/(?P<file>[^@]+\.(?P<kind>onnx|gguf)))?"
    r"(?:@(?P<revision>[\w./-]+))?"
)
_ModelName = Annotated[str, Field(pattern=r"^[^\x00]*[^\x00\s][^\x00]*$")]
_Seconds = Annotated[float, Field(ge=0, le=86400)]


def read_milliseconds(value: object) -> float:
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)\s*([mµu]?s)", str(value).strip().lower())
    if not match or not float(match[1]):
        raise ValueError("give a time with its unit, such as 20ms or 0.5s")
    return float(match[1]) * _MS_IN_A_UNIT[match[2]]


class ServingSettings(Settings):
    recipes: dict[Name, object]
    implementations: OneOrMore[str]
    seeds: OneOrMore[Seed]
    batch: OneOrMore[Count]
    threads: Annotated[int, Field(ge=1, le=1024)] | None
    latency: Annotated[float, BeforeValidator(read_milliseconds)] | None
    max_loss: Annotated[Fraction, Field(lt=1)]
    save: UserPath | None
    warmup_seconds: _Seconds
    seconds: _Seconds
    steps: Count


class InferenceSettings(ServingSettings):
    tail_seconds: _Seconds


class GenerationSettings(ServingSettings):
    prompt_tokens: OneOrMore[Count]
    new_tokens: Annotated[int, Field(ge=2, le=10**6)]


class ModelRecipe(Settings):
    model: _ModelName
    trust_remote_code: bool = False
    allow_pickle: bool = False


class GenerationRecipe(ModelRecipe):
    gguf: ZeroOrMore[_ModelName] = ()
    prompts: UserPath | None = None
    max_inputs: Annotated[int, Field(ge=1, le=1000)] = 64


class Recipe(ModelRecipe):
    inputs: UserPath | None = None
    labels: UserPath | None = None
    max_inputs: Annotated[int, Field(ge=2, le=MOST_INPUTS)] = 1000
    outputs: Literal["classes", "embeddings"] | None = None
    image_size: Annotated[int, Field(ge=1, le=8192)] | None = None
    sequence_length: Count | None = None
    tolerance: Annotated[float, Field(gt=0, lt=1)] | None = None


@dataclass(frozen=True)
class Source:
    kind: str
    path: str = ""  # on this machine, or within the repository
    function: str = ""
    repository: str = ""  # on the Hugging Face hub
    revision: str | None = None


def read_source(text: str) -> Source:
    """By its spelling alone. Raises ValueError."""
    text = text.strip()
    if text.lower().startswith("hf:"):
        if not (name := _HUB_NAME.fullmatch(text[3:].strip())) or ".." in text:
            raise ValueError(
                "write hf:OWNER/NAME, then any /FILE.onnx or /FILE.gguf, and @REVISION"
            )
        kind = name["kind"] or FOLDER
        return Source(kind, name["file"] or "", "", name["repository"], name["revision"])
    if ".py:" in text and (function := split_function(text)):
        return Source(FUNCTION, *function)
    if text.endswith(".py") or ".py:" in text:
        raise ValueError("name the function too, as in model.py:build")
    path = Path(text).expanduser() if text.startswith("~/") else Path(text)
    kind = {".onnx": ONNX, ".gguf": GGUF}.get(path.suffix.lower(), FOLDER)
    return Source(kind, str(path.absolute()))
