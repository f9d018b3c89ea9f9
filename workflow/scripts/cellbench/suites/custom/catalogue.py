"""The benchmarks of a `custom` section: those that it names, and those that its suites hold."""

import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cellbench.config.implementation import split_function
from cellbench.config.settings import Locate, Settings, parse_settings
from cellbench.core.errors import BadInput
from cellbench.core.metrics import describe_figure
from cellbench.core.spec import Json
from cellbench.suites.custom import discovery
from cellbench.suites.searching import CAPACITY

# Takes an implementation through some steps of survey.py.
Survey = Callable[[str, list[Json]], list[Json]]
PATIENCE = 4  # times the longest step, after which a first call is cut off
_TOO_SLOW = "it is too slow"


class _Command(Settings):
    command: Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$")]


@dataclass
class Catalogue:
    """Each benchmark is told to its measuring process as it stands here, with its `kind`."""

    benchmarks: dict[str, Json] = field(default_factory=dict)
    # By implementation and recipe.
    not_run: dict[tuple[str, str], str] = field(default_factory=dict)

    def judge_unpaired(self, baseline: str, candidate: str, recipe: str) -> str:
        """Only what the project itself skips, on both sides, may be left out of a pass."""
        before, after = (self.not_run.get((name, recipe), "") for name in (baseline, candidate))
        if after.startswith(_TOO_SLOW) and not before:
            return "regression"
        is_skipped = all(why and not why.startswith(_TOO_SLOW) for why in (before, after))
        return "not run" if is_skipped else "unconfirmed"

    def files_of(self, kind: str) -> list[str]:
        own = (one for one in self.benchmarks.values() if one["kind"] == kind)
        return list(dict.fromkeys(one["file"] for one in own if "not_run" not in one))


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


def list_suites(files: list[Path], name: str, survey: Survey, log: Path) -> dict[str, Json]:
    """As the implementation with this name finds them."""
    by_kind: dict[str, list[str]] = {}
    for file in files:
        by_kind.setdefault(str(discovery.kind_of(file)), []).append(str(file))
    outcomes = survey(name, [{"kind": kind, "files": own} for kind, own in by_kind.items()])
    found = {
        one["id"]: {**one, "kind": kind}
        for kind, outcome in zip(by_kind, outcomes, strict=True)
        for one in discovery.refuse_failed_listing(outcome, name, log)
    }
    for one in found.values():
        discovery.refuse_failed_listing(
            one if "error" in one else {"found": []}, f"{name}, {one['file']}", log
        )
    return {recipe: found[key] for key, recipe in discovery.recipe_names(found).items()}


def select(found: dict[str, Json], expression: str, place: str) -> dict[str, Json]:
    try:
        chosen = {
            recipe: one
            for recipe, one in found.items()
            if discovery.is_selected(f"{recipe} {one.get('id', '')}", expression)
        }
    except ValueError as error:
        raise BadInput(f"{place}: {error}.") from None
    if found and not chosen:
        raise BadInput(
            f"{place}: it matches none of the {len(found)} benchmarks, "
            f"such as {next(iter(found))}. Change it."
        )
    return chosen


def try_each(
    benchmarks: Mapping[str, Json], names: list[str], survey: Survey, longest_seconds: float
) -> dict[tuple[str, str], str]:
    """Why an implementation does not run a benchmark. A failure is left for its cells to show."""
    not_run = {
        (n, recipe): one["not_run"]
        for n in names
        for recipe, one in benchmarks.items()
        if "not_run" in one
    }
    tried = {
        recipe: one for recipe, one in benchmarks.items() if "id" in one and "not_run" not in one
    }
    outcomes = {
        name: dict(zip(tried, survey(name, list(tried.values())), strict=True)) for name in names
    }
    for recipe in tried:
        own = {name: outcomes[name][recipe] for name in names}
        # One that has grown past the limit must still be measured, or its loss would pass.
        is_slow = all(
            one.get("is_cut_off") or one.get("seconds", 0) > longest_seconds for one in own.values()
        )
        for name, outcome in own.items():
            if is_slow or outcome.get("is_cut_off"):
                took = (
                    f"over {PATIENCE * longest_seconds:g}"
                    if outcome.get("is_cut_off")
                    else describe_figure(outcome["seconds"], 2)
                )
                not_run[name, recipe] = (
                    f"{_TOO_SLOW}: a call takes {took} s, "
                    f"and custom.longest_step_seconds is {longest_seconds:g}"
                )
            elif "not_run" in outcome:
                not_run[name, recipe] = outcome["not_run"]
    return not_run
