"""The `rgb`, `9ch`, `video` and `volume` sections of the config."""

import math
import re
import sys
from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PlainValidator, field_validator

from cellbench.config.implementation import Implementation, split_function
from cellbench.config.settings import (
    AnyCase,
    Count,
    OneOrMore,
    Seed,
    Settings,
    Sha256,
    ZeroOrMore,
    check_name,
)
from cellbench.core.errors import suggest
from cellbench.core.spec import Json
from cellbench.suites.augment.decoders.table import CHOICES, OWN
from cellbench.suites.augment.formats.table import FORMATS
from cellbench.worker.window import Window, steady_window

Deviation = Annotated[float, Field(gt=0)]
_MORE_FORMATS = {"tif": "TIFF", "bmp": "BMP", "avif": "AVIF"}


def _read_rate(value: object) -> float | str:
    """Samples/s, or the name of a training recipe."""
    try:
        rate = float(str(value))
    except ValueError:
        return check_name(str(value))
    if not 0 < rate < math.inf:
        raise ValueError("it should be greater than 0")
    return rate


class AugmentSettings(Settings):
    data: Annotated[str, Field(min_length=1)]
    sha256: Sha256 | None
    limit: Count | None
    selection: Annotated[Literal["random", "first"], AnyCase]

    implementations: OneOrMore[str]
    recipes: OneOrMore[Any]  # names, or mappings from a name to a chain
    seeds: OneOrMore[Seed]
    batch: OneOrMore[Annotated[int, Field(ge=1, le=2**16)]]

    workers: Annotated[int, Field(ge=0, le=1024)]
    prefetch: Annotated[int, Field(ge=1, le=1024)]
    consumer_threads: Annotated[int, Field(ge=1, le=1024)]
    start_method: Annotated[Literal["auto", "fork", "spawn", "forkserver"], AnyCase]
    warmup_batches: Annotated[int, Field(ge=0, le=10**5)] | None
    measured_batches: Annotated[int, Field(ge=1, le=10**5)] | None

    size: Annotated[int, Field(ge=8, le=8192)]
    include: ZeroOrMore[str]
    exclude: ZeroOrMore[str]
    mean: ZeroOrMore[float]
    std: ZeroOrMore[Deviation]

    model_rate: Annotated[float | str, PlainValidator(_read_rate)] | None

    @property
    def channel_count(self) -> int:
        return 3

    @property
    def more_formats(self) -> list[str]:
        """Of images, beyond the usual. Not every library reads them, so they must be asked for."""
        named = " ".join(self.include).lower()
        return [name for word, name in _MORE_FORMATS.items() if word in named]

    def of_the_data(self) -> Json:
        """The settings that decide which files can be used."""
        return {}

    def window(self) -> Window:
        overrides = self.model_dump(
            include={"warmup_batches", "measured_batches"}, exclude_none=True
        )
        return replace(steady_window(self.workers, self.prefetch), **overrides)

    def work(self) -> Json:
        """The settings that belong to a cell's spec."""
        window = self.window()
        usual_method = "fork" if sys.platform == "linux" else "spawn"
        return {
            "workers": self.workers,
            "prefetch": self.prefetch,
            "consumer_threads": self.consumer_threads,
            "start_method": usual_method if self.start_method == "auto" else self.start_method,
            "warmup_batches": window.warmup_batches,
            "measured_batches": window.measured_batches,
            "size": self.size,
            "mean": list(self.mean) * (self.channel_count // len(self.mean)),
            "std": list(self.std) * (self.channel_count // len(self.std)),
        }


def _read_size(value: object) -> int | str:
    """A side, or HEIGHTxWIDTH."""
    match = re.fullmatch(r"\s*([0-9]{1,4})\s*(?:[xX×]\s*([0-9]{1,4})\s*)?", str(value))
    sides = [int(side) for side in match.groups(match[1])] if match else [0]
    if not all(8 <= side <= 8192 for side in sides):
        raise ValueError("give a side from 8 to 8192, or a height and a width such as 512x256")
    return sides[0] if sides[0] == sides[1] else f"{sides[0]}x{sides[1]}"


def _read_consumer(text: str) -> str:
    if ".py:" in text and (function := split_function(text.strip())):
        return ":".join(function)
    if not re.fullmatch(r"(timm:)?[\w-][\w.-]*", text.strip()) or text.endswith(".py"):
        raise ValueError("give a model of torchvision's, timm:NAME, or FILE.py:FUNCTION")
    return text.strip()


def one_of(names: Collection[str]) -> Any:
    def check(name: str) -> str:
        if name not in names:
            raise ValueError(f"it is unknown. {suggest(name, names)}".rstrip(".?"))
        return name

    return Annotated[str, AnyCase, AfterValidator(check)]


DecoderName: Any = one_of([OWN, *CHOICES])
FormatName: Any = one_of(FORMATS)


class RgbSettings(AugmentSettings):
    size: Annotated[int | str, PlainValidator(_read_size)]  # type: ignore[assignment]
    format: FormatName | None  # none stands for that of the data
    decoder: DecoderName
    page_cache: Annotated[Literal["warm", "cold"], AnyCase]
    image_column: str | None
    dtype: Annotated[Literal["float32", "float16"], AnyCase]
    search: bool
    consumer: Annotated[str, AfterValidator(_read_consumer)] | None
    compile: bool
    autocast: bool

    def work(self) -> Json:
        step = self.model_dump(include={"consumer", "compile", "autocast"}) if self.consumer else {}
        return {**super().work(), "dtype": self.dtype, **step}


class DecodingEntry(Implementation):
    decoder: DecoderName | None = None


class MultichannelSettings(AugmentSettings):
    channels: Annotated[int, Field(ge=1, le=512)]
    bands: Annotated[Literal["auto", "first", "last"], AnyCase]

    @property
    def channel_count(self) -> int:
        return self.channels

    def of_the_data(self) -> Json:
        return {"channels": self.channels, "bands": self.bands}


class VideoSettings(AugmentSettings):
    frames: Annotated[int, Field(ge=2, le=256)]

    def work(self) -> Json:
        return {**super().work(), "frames": self.frames}


class VolumeSettings(AugmentSettings):
    size: Annotated[int, Field(ge=8, le=512)]
    value_range: ZeroOrMore[float]

    @field_validator("value_range")
    @classmethod
    def _check_range(cls, ends: tuple[float, ...]) -> tuple[float, ...]:
        if ends and not (len(ends) == 2 and ends[0] < ends[1]):
            raise ValueError("give [low, high], or nothing for each volume's own extremes")
        return ends

    @property
    def channel_count(self) -> int:
        return 1

    def work(self) -> Json:
        return {**super().work(), "value_range": list(self.value_range)}
