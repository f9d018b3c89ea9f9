"""The `hlo` section of the config."""

from typing import Annotated, Literal

from pydantic import Field

from cellbench.config.settings import AnyCase, OneOrMore, Seed, Settings, UserPath, ZeroOrMore
from cellbench.suites.hlo.schema import WorkflowName

Workflow = Annotated[WorkflowName, AnyCase]


class HloSettings(Settings):
    registry: UserPath | None
    root: UserPath
    artifacts: ZeroOrMore[UserPath]
    baseline: UserPath | None

    workflow: OneOrMore[Workflow]
    recipes: OneOrMore[str]
    labels: ZeroOrMore[str]
    implementations: OneOrMore[str]
    seeds: OneOrMore[Seed]

    repeats: Annotated[int, Field(ge=1, le=100_000)]
    threads: Annotated[int, Field(ge=1, le=1024)] | None
    hosts: Annotated[Literal["local", "slurm"], AnyCase] | None
    time_limit_minutes: dict[str, Annotated[float, Field(gt=0)] | None]
