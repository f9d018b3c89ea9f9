"""What a backend's `build` is told."""

from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from cellbench.core.spec import Json

BATCH_OPERATIONS = ("Mixup", "CutMix")  # they end a recipe, and run after Normalize


@dataclass(frozen=True)
class Stage:
    name: str
    params: dict[str, Any]
    p: float
    is_random: bool  # whether two samples may be treated differently
    changes_size: bool


@dataclass(frozen=True)
class Recipe:
    name: str
    stages: tuple[Stage, ...]

    def split_for_device(self) -> tuple[tuple[Stage, ...], tuple[Stage, ...]]:
        """The stages that give all samples one size, and the rest, which can run on a batch."""
        cut = 1 + max((at for at, s in enumerate(self.stages) if s.changes_size), default=-1)
        return self.stages[:cut], self.sample_stages[cut:]

    @property
    def sample_stages(self) -> tuple[Stage, ...]:
        return tuple(stage for stage in self.stages if stage.name not in BATCH_OPERATIONS)

    @property
    def batch_stages(self) -> tuple[Stage, ...]:
        return self.stages[len(self.sample_stages) :]


@dataclass(frozen=True)
class Context:
    recipe: Recipe
    seed: int
    batch: int
    device: str
    size: int
    mean: list[float]
    std: list[float]
    workers: int
    prefetch: int
    consumer_threads: int
    start_method: str
    warmup_batches: int
    measured_batches: int
    family: str = "rgb"
    kinds: list[str] = field(default_factory=list)  # of all the files, by content
    channels: int = 0  # of multi-band images, as is `bands`
    bands: str = ""
    frames: int = 0  # of a clip
    value_range: list[float] = field(default_factory=list)  # of a volume; empty for its own
    width: int = 0  # where it differs from the height, which is then `size`
    decoder: str = "own"
    own_decoder: str = ""  # stands in for a library's, where that is gone
    stream: Json = field(default_factory=dict)  # unless it reads files: see formats/__init__.py
    is_cold: bool = False
    dtype: str = "float16"  # of a finished batch
    consumer: str = ""  # the model that each batch trains, as `compile` and `autocast` say
    compile: bool = False
    autocast: bool = False

    @property
    def plane(self) -> tuple[int, int]:
        return self.size, self.width or self.size

    @property
    def sample_shape(self) -> tuple[int, ...]:
        depth = [self.frames] if self.frames else [self.size] * (self.family == "volume")
        return len(self.mean), *depth, *self.plane

    @property
    def is_float(self) -> bool:
        """Whether 8 bits cannot hold a sample. All files are treated alike, to make one batch."""
        return self.family == "volume" or any("int16" in kind for kind in self.kinds)

    @classmethod
    def from_json(cls, content: Json) -> "Context":
        stages = tuple(Stage(**stage) for stage in content["recipe"]["stages"])
        return cls(**{**content, "recipe": Recipe(content["recipe"]["name"], stages)})

    def arguments(self, stage: Stage) -> SimpleNamespace:
        """A stage's parameters with `p` and some of the context, as builders take them."""
        params = {k: tuple(v) if isinstance(v, list) else v for k, v in stage.params.items()}
        own = {"size": self.size, "shape": self.plane, "is_float": self.is_float}
        return SimpleNamespace(**params, **own, p=stage.p, device=self.device)


def sides_of(size: int | str) -> Json:
    """A Context's `size` and `width`, from the setting: a side, or HEIGHTxWIDTH."""
    height, _, width = str(size).partition("x")
    return {"size": int(height), "width": int(width or 0)}
