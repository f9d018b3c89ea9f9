"""The types of operations' parameters."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field


def _in_order(bounds: tuple[float, float]) -> tuple[float, float]:
    if bounds[0] > bounds[1]:
        raise ValueError("a range is [low, high]")
    return bounds


def _odd(number: int) -> int:
    if number % 2 == 0:
        raise ValueError("it should be odd")
    return number


def _twice(value: object) -> object:
    return value if isinstance(value, list) else [value, value]


def _once(value: object) -> object:
    if not isinstance(value, list):
        return value
    if len(value) != 2 or value[0] != value[1]:
        raise ValueError("it cannot be drawn here, so give a range whose two ends are equal")
    return value[0]


def fixed(kind: Any) -> Any:
    """One number, which may be written as a range from itself to itself."""
    return Annotated[kind, BeforeValidator(_once)]


def pair_of(kind: Any) -> Any:
    """Along x and along y. One number stands for both."""
    return Annotated[tuple[kind, kind], BeforeValidator(_twice)]


def range_of(kind: Any) -> Any:
    """Drawn uniformly for each sample. One number is itself, unless spellings.py refuses it."""
    return Annotated[pair_of(kind), AfterValidator(_in_order)]


def between(low: float, high: float) -> Any:
    return Annotated[float, Field(ge=low, le=high)]


def whole(low: int, high: int) -> Any:
    return Annotated[int, Field(ge=low, le=high)]


Positive = Annotated[float, Field(gt=0, le=100)]
Factor = Annotated[float, Field(ge=0, le=100)]
Fraction = Annotated[float, Field(gt=0, le=1)]
Degrees = Annotated[float, Field(ge=-360, le=360)]
HueDegrees = Annotated[float, Field(ge=-180, le=180)]
Slant = Annotated[float, Field(gt=-90, lt=90)]
_Level = Annotated[int, Field(ge=0, le=255)]
Colour = tuple[_Level, _Level, _Level]
Kernel = Annotated[int, Field(ge=3, le=99), AfterValidator(_odd)]
