"""The settings that all families share."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from cellbench.core.arguments import ConfigArguments
from cellbench.core.errors import BadInput, suggest
from cellbench.core.layers import Layers
from cellbench.core.settings import AnyCase, Name, OneOrMore, Settings, UserPath, parse_settings
from cellbench.core.spec import Json


def _check_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", device):
        raise ValueError("it should be auto, cpu, cuda, or cuda:N for the GPU numbered N")
    return device


def _check_results(folder: Path) -> Path:
    if re.search(r"[{}\n]", str(folder)):
        raise ValueError("Snakemake cannot use a folder with braces or line breaks in its name")
    if folder.exists() and not folder.is_dir():
        raise ValueError("it is a file; name a folder")
    return folder


class Implementation(Settings):
    """One of the user's own implementations."""

    backend: str
    python: UserPath | None = None
    env: dict[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")], str] = Field({})
    recipes: OneOrMore[str] | None = None


class SharedSettings(Settings):
    results: Annotated[UserPath, AfterValidator(_check_results)]
    cache: UserPath
    device: Annotated[str, AnyCase, AfterValidator(_check_device)]
    accept: Annotated[Literal["diagnostic", "valid"], AnyCase]
    on_stale: Annotated[Literal["stop", "retire"], AnyCase]
    busy_limit: Annotated[float, Field(gt=0, le=1)]
    timeout_seconds: Annotated[float, Field(gt=0)]
    families: OneOrMore[str]
    implementations: dict[Name, object]


@dataclass(frozen=True)
class Config:
    arguments: ConfigArguments
    layers: Layers
    shared: SharedSettings
    implementations: dict[str, Implementation]
    sections: Json  # by family; each suite checks its own


def load_config(arguments: ConfigArguments, families: Collection[str]) -> Config:
    layers = Layers.read(arguments)
    content = layers.merged()
    known = [*SharedSettings.model_fields, *families]
    for key in content:
        if key not in known:
            homes = [name for name in families if key in (content.get(name) or ())]
            hint = f"It belongs under '{homes[0]}:'." if homes else suggest(key, known)
            raise BadInput(f"{layers.locate((key,))}: unknown key. {hint}")
    sections = {name: content.pop(name) for name in families}
    shared = parse_settings(SharedSettings, content, (), layers.locate)
    implementations = {
        name: parse_settings(Implementation, entry, ("implementations", name), layers.locate)
        for name, entry in shared.implementations.items()
    }
    return Config(arguments, layers, shared, implementations, sections)
