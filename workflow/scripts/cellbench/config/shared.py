"""The settings that all families share."""

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from cellbench.config.arguments import ConfigArguments
from cellbench.config.cloud import CloudSettings
from cellbench.config.implementation import Implementation, parse_implementation
from cellbench.config.layers import Layers
from cellbench.config.paper import PaperSettings
from cellbench.config.settings import (
    AnyCase,
    Fraction,
    Name,
    Settings,
    UserPath,
    ZeroOrMore,
    expand_path,
    parse_settings,
)
from cellbench.core.errors import BadInput, suggest
from cellbench.core.pairing import USUAL_TURN_SECONDS
from cellbench.core.spec import Json
from cellbench.storage.bucket import check_address, is_bucket_address, local_copy
from cellbench.storage.cache import make_private
from cellbench.storage.store import Store, unique_stamp
from cellbench.storage.writable import why_unwritable

_NOT_FOR_SNAKEMAKE = re.compile(r"[{}\n]|<[a-z][a-z0-9_]*>")  # wildcards and path variables
_SHORT_BUDGET_SECONDS, _PRECISE_BUDGET_SECONDS = 60, 300
_CACHE_WITHOUT_A_HOME = Path(".snakemake", "cellbench", "cache")


def _check_device(device: str) -> str:
    if not re.fullmatch(r"auto|cpu|cuda(:[0-9]{1,3})?", device):
        raise ValueError("it should be auto, cpu, cuda, or cuda:N for the GPU numbered N")
    return device


def _check_results(folder: Path) -> Path:
    if _NOT_FOR_SNAKEMAKE.search(str(Path.cwd())) and folder.is_relative_to(Path.cwd()):
        folder = folder.relative_to(Path.cwd())
    if found := _NOT_FOR_SNAKEMAKE.search(str(folder)):
        raise ValueError(
            f"Snakemake takes {found[0]!r} in a path for its own syntax; name another folder"
        )
    if folder.exists() and not folder.is_dir():
        raise ValueError("it is a file; name a folder")
    return folder


def _as_clocks(value: object) -> object:
    if value is None or str(value).lower() in ("false", "no", "off"):
        return {}
    if str(value).lower() in ("true", "yes", "on"):
        raise ValueError("give a graphics clock in MHz that the GPU can sustain, such as 1410")
    clocks = value if isinstance(value, dict) else {"graphics": value}
    if not clocks.keys() <= {"graphics", "memory"}:
        raise ValueError("the clocks are graphics and memory")
    return clocks


Clocks = Annotated[
    dict[str, Annotated[int, Field(ge=1, le=10**5)]],
    BeforeValidator(_as_clocks),
]


SPEED = "speed"  # in a tolerance, it stands for the family's own metric of speed


class CompareEntry(Settings):
    family: str
    baseline: str
    candidate: str
    tolerance: Annotated[
        dict[str, Fraction],
        BeforeValidator(lambda value: value if isinstance(value, dict) else {SPEED: value}),
        Field(min_length=1),
    ] = Field({SPEED: 0.05})
    budget_seconds: Annotated[float, Field(ge=0)] = 300
    turn_seconds: Annotated[float, Field(gt=0, le=3600)] = USUAL_TURN_SECONDS
    same_output: bool = False
    accepted: ZeroOrMore[str] = ()


def as_store(value: object) -> Store:
    if is_bucket_address(value):
        address = check_address(str(value))
        return Store(local_copy(address), address)
    return Store(_check_results(expand_path(value)))


class SharedSettings(Settings):
    results: Annotated[Store, PlainValidator(as_store)]
    cache: UserPath
    device: Annotated[str, AnyCase, AfterValidator(_check_device)]
    accept: Annotated[Literal["diagnostic", "valid"], AnyCase]
    on_stale: Annotated[Literal["stop", "retire"], AnyCase]
    busy_limit: Annotated[float, Field(gt=0, le=1)]
    timeout_seconds: Annotated[float, Field(gt=0)]
    lock_clocks: Clocks
    schedule: Annotated[Literal["auto", "turns", "apart"], AnyCase]
    precision: Annotated[Fraction, Field(gt=0)] | None
    tolerance: Annotated[Fraction, Field(gt=0)]
    budget_seconds: Annotated[float, Field(ge=0)] | None
    families: ZeroOrMore[str]
    compare: ZeroOrMore[object]
    implementations: dict[Name, object]
    history: UserPath | None
    history_label: str | None
    cloud: object
    paper: object

    @property
    def ranking_seconds(self) -> float:
        usual = _PRECISE_BUDGET_SECONDS if self.precision else _SHORT_BUDGET_SECONDS
        return usual if self.budget_seconds is None else self.budget_seconds


@dataclass(frozen=True)
class Config:
    arguments: ConfigArguments
    layers: Layers
    shared: SharedSettings
    implementations: dict[str, Implementation]
    compare: list[CompareEntry]
    cloud: CloudSettings
    paper: PaperSettings
    sections: Json  # by family; each suite checks its own
    backends: Mapping[str, type[Implementation]]
    memo: Json = field(default_factory=dict, compare=False)  # what a job's families work out once
    run: str = field(default_factory=unique_stamp, compare=False)  # all jobs of a run share it


def _is_unknown(entry: Json, backends: Collection[str]) -> bool:
    backend = str(entry.get("backend")).strip().lower()
    return backend not in backends and ":" not in backend


def load_config(
    arguments: ConfigArguments,
    families: Json,
    backends: Mapping[str, type[Implementation]],
    broken: Collection[str],
) -> Config:
    """`families` has the defaults of each. Nothing is known of a `broken` suite but its name."""
    layers = Layers.read(arguments, families)
    content = {key: value for key, value in layers.merged().items() if key not in broken}
    known = [*SharedSettings.model_fields, *families]
    for key in content:
        if key not in known:
            homes = [name for name in families if key in (content.get(name) or ())]
            hint = f"It belongs under '{homes[0]}:'." if homes else suggest(key, known)
            raise BadInput(f"{layers.locate((key,))}: unknown key. {hint}")
    sections = {name: content.pop(name) for name in families}
    if content["compare"] and not layers.is_set_by_user("families"):
        content["families"] = []
    shared = parse_settings(SharedSettings, content, (), layers.locate)
    cache_is_usual = not layers.is_set_by_user("cache")
    if cache_is_usual and not os.path.lexists(shared.cache) and why_unwritable(shared.cache):
        shared = shared.model_copy(update={"cache": _CACHE_WITHOUT_A_HOME.absolute()})
    make_private(shared.cache, families)
    compare = [
        parse_settings(CompareEntry, entry, ("compare", index), layers.locate)
        for index, entry in enumerate(shared.compare)
    ]
    if not (shared.families or compare):
        raise BadInput(f"{layers.locate(('families',))}: the list is empty. Name a family.")
    is_crippled = not {*broken}.isdisjoint([*shared.families, *(e.family for e in compare)])
    implementations = {
        name: parse_implementation(name, entry, backends, shared.cache, layers.locate)
        for name, entry in shared.implementations.items()
        if not (is_crippled and isinstance(entry, dict) and _is_unknown(entry, backends))
    }
    cloud = parse_settings(CloudSettings, shared.cloud, ("cloud",), layers.locate)
    paper = parse_settings(PaperSettings, shared.paper, ("paper",), layers.locate)
    return Config(
        arguments, layers, shared, implementations, compare, cloud, paper, sections, backends
    )
