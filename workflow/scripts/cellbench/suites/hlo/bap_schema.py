"""The fields of OpenXLA's current registry: the message BenchmarkSuite of google-ml-infra/bap."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from cellbench.config.settings import Settings, ZeroOrMore
from cellbench.suites.hlo.limits import DIRECTIONS, STATISTICS

REPEATED = (
    *("environment_configs", "metrics", "stats", "tags"),
    *("metadata", "action_inputs", "workload_action_inputs"),
)
SIGNS = ("workload", "environment_configs")  # no benchmark of the older schema has one


def _enum(*names: str) -> BeforeValidator:
    """By its name or its number."""

    def read(written: object) -> str:
        text = str(written).strip().upper()
        try:
            return names[names.index(text) if text in names else abs(int(text, 0))]
        except (ValueError, IndexError):
            raise ValueError(
                f"choose from {', '.join(n for n in names if '_UNS' not in n)}"
            ) from None

    return BeforeValidator(read)


def _as_entries(written: object) -> object:
    """In YAML, a map is written as one."""
    if isinstance(written, dict):
        return [{"key": key, "value": value} for key, value in written.items()]
    return written or []


_Text = Annotated[str, Field(min_length=1)]
_Map = Annotated[tuple[Any, ...], BeforeValidator(_as_entries)]


class MapEntry(Settings):
    key: str = ""
    value: str = ""


class Entry(Settings):
    name: _Text
    description: str = ""
    owner: str = ""
    workload: Any
    environment_configs: Annotated[ZeroOrMore[Any], Field(min_length=1)]
    metrics: ZeroOrMore[Any] = ()
    tags: ZeroOrMore[str] = ()
    metadata: _Map = ()
    ab_strategy: Annotated[str, _enum("PARALLEL", "COLOCATED")] = "PARALLEL"


class Workload(Settings):
    action: str
    action_inputs: _Map = ()


class Environment(Settings):
    id: _Text
    runner_label: str = ""
    container_image: str = ""
    workload_action_inputs: _Map = ()
    tags: ZeroOrMore[str] = ()
    metrics: ZeroOrMore[Any] = ()


class Metric(Settings):
    name: str = ""
    pattern: str = ""
    unit: str = ""
    stats: Annotated[ZeroOrMore[Any], Field(min_length=1)]


class Stat(Settings):
    stat: Annotated[str, _enum("STAT_UNSPECIFIED", *STATISTICS)]
    comparison: Any = None


class Comparison(Settings):
    baseline: Any
    threshold: Any
    improvement_direction: Annotated[str, _enum(*DIRECTIONS)] = DIRECTIONS[0]


class Double(Settings):
    value: Annotated[
        float, BeforeValidator(lambda text: float(str(text).rstrip("fF"))), Field(ge=0)
    ] = 0
