"""Typed settings: the value types that config sections share, and errors in a user's terms."""

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeVar

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from cellbench.config.yaml_file import KeyPath
from cellbench.core.cell import MAX_SEED, NAME_PATTERN
from cellbench.core.errors import BadInput, suggest

Item = TypeVar("Item")


class Settings(pydantic.BaseModel):
    # Deferred, since every job imports the settings of all suites and uses few of them.
    model_config = pydantic.ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True
    )


Model = TypeVar("Model", bound=Settings)
Locate = Callable[[KeyPath], str]


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _without_repeats(values: tuple[Any, ...]) -> tuple[Any, ...]:
    if not values:
        raise ValueError("the list is empty; give at least one value")
    by_text = {repr(value): value for value in values}  # a value need not be hashable
    return tuple(by_text.values())


def check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name) or len(name) > 100:
        raise ValueError("a name holds up to 100 letters, digits, '_', inner '-' and single dots")
    return name


def _read_batch(value: object) -> int | str:
    """A size, or `N:OOM`: a search for the largest that fits, from N."""
    match = re.fullmatch(r"\s*([0-9]{1,9})\s*(:\s*OOM\s*)?", str(value), re.IGNORECASE)
    if not match or not int(match[1]):
        raise ValueError('give a batch size, or "N:OOM" to search for the largest from N')
    return f"{int(match[1])}:OOM" if match[2] else int(match[1])


def read_share(value: object) -> float:
    text = str(value).strip()
    try:
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share < math.inf:
        raise ValueError("give a fraction such as 0.05, or a percentage such as 5%")
    if share >= 1 and not text.endswith("%"):
        remedy = f"for {share:g}% write {share / 100:g} or {share:g}%"
        raise ValueError(f"as a fraction it means {share:.0%}; {remedy}")
    return share


def expand_home(path: str | Path) -> Path:
    """As a shell does: an unknown `~name` stays, where pathlib would raise."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def expand_path(text: object) -> Path:
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise ValueError("give one path")
    try:
        return Path(text).expanduser()
    except RuntimeError:
        raise ValueError("that home folder is unknown; give the full path") from None


OneOrMore = Annotated[tuple[Item, ...], BeforeValidator(_as_list), AfterValidator(_without_repeats)]
ZeroOrMore = Annotated[
    tuple[Item, ...], BeforeValidator(lambda v: _as_list([] if v is None else v))
]
AnyCase = BeforeValidator(lambda text: text.strip().lower() if isinstance(text, str) else text)
Name = Annotated[str, AfterValidator(check_name)]
UserPath = Annotated[Path, BeforeValidator(expand_path)]
Seed = Annotated[int, Field(ge=0, le=MAX_SEED)]
Sha256 = Annotated[str, AnyCase, Field(pattern="^[0-9a-f]{64}$")]
Batch = Annotated[int | str, PlainValidator(_read_batch)]
Fraction = Annotated[float, BeforeValidator(read_share)]
Count = Annotated[int, Field(ge=1, le=10**9)]


def parse_settings(model: type[Model], content: object, keys: KeyPath, locate: Locate) -> Model:
    """Check and convert the mapping found at `keys`."""
    if not isinstance(content, dict):
        raise BadInput(f"{locate(keys)}: needs 'key: value' pairs, not {_quote(content)}.")
    for key in content:
        if key not in model.model_fields:
            hint = suggest(key, model.model_fields) if model.model_fields else "It takes no keys."
            raise BadInput(f"{locate((*keys, key))}: unknown key. {hint}")
    try:
        return model.model_validate(content)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
        place = locate((*keys, *(part for part in error["loc"] if part != "[key]")))
        if error["type"] == "missing":
            raise BadInput(f"{place}: is missing. Add it.") from None
        message = error["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        raise BadInput(f"{place}: {_quote(error['input'])} will not do: {message}.") from None


def match_name(name: str, known: list[str], what: str, place: str) -> str:
    """The known name that was meant, in its own letter case."""
    if name in known:
        return name
    for candidate in known:
        if candidate.casefold() == name.strip().casefold():
            return candidate
    raise BadInput(f"{place}: unknown {what} '{name}'. {suggest(name, known)}")


def _quote(value: object) -> str:
    text = "an empty value" if value is None else repr(value)
    return text if len(text) <= 80 else f"{text[:79]}…"
