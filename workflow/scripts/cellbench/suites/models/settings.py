"""The `dense`, `cnn`, `transformer` and `lstm` sections of the config."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field, field_validator

from cellbench.config.settings import AnyCase, Fraction, OneOrMore, Seed, Sha256, UserPath
from cellbench.core.spec import Json
from cellbench.suites.searching import SearchingSettings

Width = Annotated[int, Field(ge=1, le=2**16)]
Depth = Annotated[int, Field(ge=1, le=256)]


class ModelSettings(SearchingSettings):
    model_keys: ClassVar[tuple[str, ...]]
    data_keys: ClassVar[tuple[str, ...]] = ()  # those that change the prepared data

    data: Annotated[str, Field(min_length=1)] | None
    sha256: Sha256 | None
    samples: Annotated[int, Field(ge=1, le=10**8)] | None

    recipes: OneOrMore[str]

    epochs: Annotated[int, Field(ge=1, le=10**4)]
    repeats: Annotated[int, Field(ge=1, le=10**4)]
    settle_seconds: Annotated[float, Field(ge=0, le=3600)]

    quality_tolerance: Fraction
    variation_limit: Fraction

    launches: Annotated[int, Field(ge=1, le=1000)]
    quality_epochs: Annotated[int, Field(ge=1, le=10**4)] | None
    quality_seeds: OneOrMore[Seed]
    quality_batch: Annotated[int, Field(ge=1, le=2**20)]
    quality_rate: Annotated[float, Field(gt=0, le=1)] | None

    def model(self) -> Json:
        return self.model_dump(mode="json", include=set(self.model_keys))


class DenseSettings(ModelSettings):
    model_keys = ("hidden", "layers", "activation")

    hidden: Width
    layers: Depth
    activation: Annotated[Literal["relu", "tanh"], AnyCase]


class CnnSettings(ModelSettings):
    model_keys = ("image_size", "classes", "width", "blocks")
    data_keys = ("image_size", "classes")

    labels: UserPath | None
    image_size: Annotated[int, Field(ge=32, le=2048)]
    classes: Annotated[int, Field(ge=2, le=10**5)]
    width: Annotated[int, Field(ge=1, le=1024)]
    blocks: tuple[Depth, Depth, Depth, Depth]


class TransformerSettings(ModelSettings):
    model_keys = ("width", "layers", "vocabulary")
    data_keys = ("vocabulary", "max_tokens")

    width: Width
    layers: Depth
    vocabulary: Annotated[int, Field(ge=8, le=10**6)]
    max_tokens: Annotated[int, Field(ge=2, le=4096)]

    @field_validator("width")
    @classmethod
    def _check_width(cls, width: int) -> int:
        if width % 2 or width % max(1, width // 64):
            raise ValueError("its heads cannot share it evenly; use a multiple of 64")
        return width


class LstmSettings(ModelSettings):
    model_keys = ("hidden", "past")
    data_keys = ("past",)

    hidden: Width
    past: Annotated[int, Field(ge=1, le=4096)]
