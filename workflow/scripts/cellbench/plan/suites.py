"""The installed suites. Each registers under the entry-point group `cellbench.suites`."""

import argparse
import functools
import importlib.metadata
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.config.implementation import Implementation
from cellbench.config.layers import read_config_file
from cellbench.config.shared import SharedSettings
from cellbench.core.cell import Cell, base_name
from cellbench.core.metrics import METRICS, Metric, declare
from cellbench.core.spec import Json
from cellbench.plan.family import Family

GROUP = "cellbench.suites"
# Given a command's function and an example of its use, it returns the command's parser.
AddCommand = Callable[[Callable[[argparse.Namespace], None], str], argparse.ArgumentParser]


@dataclass(frozen=True)
class Suite:
    families: Mapping[str, type[Family]]  # by their names in the config
    defaults: Path | None  # a YAML file with a section for each family
    metrics: dict[str, Metric] = field(default_factory=dict)
    environments: Path = WORKFLOW_ROOT / "envs"  # the folder of its conda files
    timing: str = ""  # a sentence for a paper, with fields from a cell's settings and recipe
    report: str = ""  # MODULE:CLASS of its `Report`, which only an analysis imports
    add_commands: Callable[[AddCommand], None] | None = None
    entries: Mapping[str, type[Implementation]] = field(default_factory=dict)  # by backend
    # Its lines for a new project's config, and what `cellbench init` then says.
    starter: Callable[[], tuple[str, str]] | None = None
    has_own_code: Callable[[Cell], bool] = lambda cell: True  # or all recipes share one subject
    # From the two stored sides of a pair and the family's limits, the gates between them.
    pair_gates: Callable[[dict[str, Json], dict[str, float]], dict[str, Json]] = lambda *_: {}
    summary_columns: tuple[str, ...] = ()  # every family's summary has them, so that tables stack
    topic: str = ""  # such as the question that it answers, over its commands in cellbench --help
    usage: str = ""  # the command for that, if it is none of its own

    def subject_name(self, cell: Cell) -> str:
        """Cells with one such name have one subject."""
        return (
            "/".join(cell.row) if cell.is_pair or self.has_own_code(cell) else cell.implementation
        )


@dataclass
class Registry:
    suites: dict[str, Suite] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # a suite → why it cannot be used
    owners: dict[str, str] = field(default_factory=dict)  # a family → its suite
    defaults: Json = field(default_factory=dict)  # by family
    backends: dict[str, type[Implementation]] = field(default_factory=dict)

    def add(self, name: str, suite: object) -> None:
        if not isinstance(suite, Suite):
            raise TypeError("its entry point names no cellbench.suite.Suite")
        taken = suite.families.keys() & {*self.owners, *SharedSettings.model_fields}
        if taken := taken | {k for k, v in suite.metrics.items() if METRICS.get(k, v) != v}:
            raise ValueError(f"the name {min(taken)} is taken")
        sections = read_config_file(suite.defaults).content if suite.defaults else {}
        backends = [backend for kind in suite.families.values() for backend in kind.backends]
        self.defaults |= {family: sections.get(family) or {} for family in suite.families}
        self.backends = dict.fromkeys(backends, Implementation) | {**suite.entries} | self.backends
        self.owners |= dict.fromkeys(suite.families, name)
        self.suites[name] = suite
        declare(suite.metrics)


@functools.cache
def registry() -> Registry:
    # cellbench's own are read from its pyproject.toml, as a clone need not be installed.
    project = tomllib.loads((WORKFLOW_ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    targets: dict[str, str] = project["entry-points"][GROUP]
    for point in sorted(importlib.metadata.entry_points(group=GROUP)):
        targets.setdefault(point.name, point.value)
    found = Registry()
    for name, target in targets.items():
        try:
            found.add(name, importlib.metadata.EntryPoint(name, target, GROUP).load())
        except (Exception, SystemExit) as error:
            found.broken[name] = describe_fault(name, error)
    return found


def describe_fault(suite: str, error: BaseException) -> str:
    cause = f"{type(error).__name__}: {error}".partition("\n")[0]
    return f"the suite {suite} is broken ({cause}). Mend, upgrade or uninstall its package"


def suite_of(family: str) -> Suite:
    """A family whose suite is not installed is analysed in the usual way."""
    found = registry()
    return found.suites.get(found.owners.get(base_name(family), ""), Suite({}, None))
