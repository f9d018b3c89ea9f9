"""The benchmarks of a `custom` section: those that it names, and those that its suites hold."""

import shlex
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from cellbench.config.implementation import split_function
from cellbench.config.settings import Locate, Settings, parse_settings
from cellbench.core.errors import BadInput
from cellbench.core.spec import Json
from cellbench.suites.searching import CAPACITY


class _Command(Settings):
    command: Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$")]


class Lapse(NamedTuple):
    """Why a side does not run a benchmark."""

    kind: Literal["skipped", "slow", "cut off", "failed", "absent"]
    why: str


# By the lapses of the baseline and the candidate. Any others leave it unconfirmed.
_OUTCOMES = {
    (None, "cut off"): "regression",
    ("cut off", None): "improvement",
    ("absent", None): "new",
    ("absent", "skipped"): "not run",
    ("skipped", "skipped"): "not run",
}


@dataclass
class Catalogue:
    """Each benchmark is told to its measuring process as it stands here, with its `kind`."""

    benchmarks: dict[str, Json] = field(default_factory=dict)
    trials: dict[str, list[Json]] = field(default_factory=dict)  # one call on each side
    # These are by implementation and recipe.
    lapses: dict[tuple[str, str], Lapse] = field(default_factory=dict)
    own: dict[tuple[str, str], Json] = field(default_factory=dict)  # its commit's own version

    def judge_unpaired(self, baseline: str, candidate: str, recipe: str) -> str | None:
        """Only what the project itself skips, on both sides, may be left out of a pass."""
        lapses = (self.lapses.get((name, recipe)) for name in (baseline, candidate))
        before, after = (one.kind if one else None for one in lapses)
        if after == "absent":
            return "removed"
        return _OUTCOMES.get((before, after), "unconfirmed") if before or after else None

    def compares_nothing(self, baseline: str, candidate: str) -> bool:
        """A baseline that can run nothing is more likely broken than old."""
        recipes = (recipe for recipe, one in self.benchmarks.items() if "package" not in one)
        outcomes = {self.judge_unpaired(baseline, candidate, recipe) for recipe in recipes}
        return bool(outcomes) and outcomes <= {"new", "removed", "not run"}

    def loaded_with(self, implementation: str, recipe: str) -> list[str]:
        """The files of its home that this side has a use for."""
        keys = [(implementation, other) for other in self.benchmarks]
        is_own = (implementation, recipe) in self.own
        alike = (key for key in keys if key not in self.lapses and (key in self.own) == is_own)
        wanted, *found = (
            self.own.get(key) or self.benchmarks[key[1]]
            for key in [(implementation, recipe), *alike]
        )
        home = wanted["kind"], wanted["home"]
        return list(dict.fromkeys(o["file"] for o in found if (o["kind"], o.get("home")) == home))


def named_benchmark(name: str, written: object, locate: Locate) -> Json:
    place = locate(keys := ("custom", "recipes", name))
    if name.startswith(CAPACITY):
        raise BadInput(f"{place}: names that start with {CAPACITY} are taken. Choose another.")
    if isinstance(written, dict):
        command = parse_settings(_Command, written, keys, locate).command
        try:
            shlex.split(command)
        except ValueError as error:
            raise BadInput(f"{place}: a shell cannot read it ({error}). Mend its quotes.") from None
        return {"kind": "command", "command": command}
    if not (function := split_function(str(written))):
        raise BadInput(
            f"{place}: write FILE.py:FUNCTION, as in bench/encode.py:build, or {{command: …}}."
        )
    return {"kind": "function", "source": function[0], "function": function[1]}


def import_benchmarks(packages: list[str]) -> dict[str, Json]:
    return {
        f"import-{name}": {
            "kind": "command",
            "command": f"python -c 'import {name}'",
            "package": name,
        }
        for name in packages
        if not name.startswith("_")
    }
