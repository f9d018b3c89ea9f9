"""The `custom` section of a config."""

from typing import Annotated, Any, Literal

from pydantic import Field

from cellbench.config.settings import Count, Name, UserPath, ZeroOrMore
from cellbench.suites.searching import SearchingSettings

_Seconds = Annotated[float, Field(ge=0, le=3600)]


class CustomSettings(SearchingSettings):
    recipes: dict[Name, object]
    params: dict[str, Any]
    warmup_steps: Annotated[int, Field(ge=0, le=10**5)]
    warmup_seconds: _Seconds
    steps: Annotated[Count, Field(le=10**5)]
    seconds: _Seconds
    suites: ZeroOrMore[UserPath]
    select: Annotated[str, Field(max_length=1000)] | None
    longest_step_seconds: Annotated[_Seconds, Field(gt=0)]
    requirements: ZeroOrMore[Annotated[str, Field(pattern=r"^\w[^\n]*$")]]
    discover: bool
    python: Annotated[str, Field(pattern=r"^[^-\x00][^\x00]*$")] | None
    groups: ZeroOrMore[str]
    bisect: bool | Literal["faster"]

    @property
    def choice_as_flags(self) -> list[str]:
        """Those by which a short command would choose the same benchmarks from the suites."""
        words = ["--bench", *map(str, self.suites)] if self.suites else []
        return words + (["-k", self.select] if self.select else [])

    @property
    def bisected_outcome(self) -> str:
        return {False: "", True: "regression", "faster": "improvement"}[self.bisect]
