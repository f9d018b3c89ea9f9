"""Where the benchmarks run: the sides, their programs, and what a survey of them finds."""

import functools
import importlib.util
import itertools
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cellbench.core.errors import BadInput, say
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.identity.trees import unignored_files
from cellbench.measure.steps import run_steps
from cellbench.plan.conda import ensure_environment
from cellbench.plan.family import Family
from cellbench.storage.lock import machine_lock
from cellbench.suites.custom import discovery
from cellbench.suites.custom.catalogue import Catalogue, import_benchmarks
from cellbench.suites.custom.commits.builder import Side
from cellbench.suites.custom.commits.sides import Sides, Wishes, own_folders
from cellbench.suites.custom.forecast import forecast
from cellbench.suites.custom.settings import CustomSettings
from cellbench.suites.custom.surveying import PATIENCE, Place, Surveyor

_TOOLS = "pytest-benchmark, pytest-codspeed, asv or pyperf"


class Workbench:
    def __init__(
        self,
        family: Family,
        named: dict[str, Json],
        in_use: list[str],
        plain_program: Callable[[str, Json], Program],
        context: Json,
        comparisons: int,
        has_plain_cells: bool,
    ) -> None:
        """`context` is what a function is built with, in a survey."""
        self.settings: CustomSettings = family.settings
        self.name, self.config, self.place = family.name, family.config, family.place
        self._entries, self._named, self._in_use = family.entries, named, in_use
        self._plain_program, self._context, self._comparisons = plain_program, context, comparisons
        self._tried: set[tuple[str, str]] = set()
        self._are_built = bool(comparisons) and all(map(self.ref, in_use))
        self.has_commits = self._are_built and not has_plain_cells  # and nothing else

    def ref(self, implementation: str) -> str:
        return getattr(self._entries[implementation], "git", None) or ""

    @functools.cached_property
    def catalogue(self) -> Catalogue:
        """If it is in use, this builds its commits and lists its suites, once for a run's jobs."""
        if not self._in_use:
            return Catalogue(self._named)
        if (key := f"catalogue of {self.name}") not in self.config.memo:
            self.config.memo[key] = self._list()
        found: Catalogue = self.config.memo[key]
        return found

    def as_run(self, name: str, recipe: str) -> tuple[Place, Json]:
        """A search's commit may need its own version too, if an end of the search does."""
        found, key = self.catalogue, (name, recipe)
        own = next(filter(None, (found.own.get((end, recipe)) for end in self._in_use)), None)
        if own and name not in self._in_use and key not in self._tried:
            self._tried.add(key)
            [outcome] = self._survey(Place(name), [found.benchmarks[recipe]])
            if "error" in outcome:
                found.own[key] = own
        return Place(name, key in found.own), found.own.get(key) or found.benchmarks[recipe]

    def as_told(self, place: Place, benchmark: Json) -> Json:
        """To a process of that side."""
        told = {"asv_runner": _asv_runner()} if benchmark["kind"] == "asv" else {}
        if not (side := self.side(place)):
            return benchmark | told
        if "source" in benchmark:
            told["source"] = self.sides.copy_of(side, benchmark["source"])
        return benchmark | told | {"side": self.sides.describe(side)}

    def program(self, place: Place, benchmark: Json) -> Program:
        program = self._plain_program(place.implementation, benchmark)
        source = program.source
        if not (side := self.side(place)):
            return program
        if benchmark["kind"] == "asv":
            program = replace(program, env=self.sides.variables | program.env)
        # All of it is known by its content, so it needs no watch.
        variant: Json = {
            "tree": side.snapshot.id,
            "benchmarks": side.benchmarks,
            "libraries": side.dependencies,
        }
        variant["sources"] = dict.fromkeys(side.packages, side.snapshot.id)
        if source and self.sides.copy_of(side, source) == source:
            return replace(program, python=side.python, variant={"tree": side.snapshot.id})
        return replace(program, python=side.python, source=None, variant=variant, is_watched=False)

    def side(self, place: Place) -> Side | None:
        if not (ref := self.ref(place.implementation)):
            return None
        return self.sides.untouched(ref) if place.is_own else self.sides[ref]

    @functools.cached_property
    def _suite_files(self) -> list[discovery.SuiteFile]:
        here, files = Path.cwd(), []
        for path in self.settings.suites:
            if not (own := discovery.suites_at(here, [path])):
                fault = f"holds no benchmark of {_TOOLS}" if path.exists() else "does not exist"
                raise BadInput(f"{self.place('suites')}: {path} {fault}. Check the path.")
            files += own
        if self.settings.discover:
            ignored = own_folders(self.config, here)
            every = (
                file.relative_to(here)
                for file in unignored_files(here)
                if not any(map(file.is_relative_to, ignored))
            )
            files += discovery.suites_among(here, every, are_named=False)
            if not files and not self._named:
                raise BadInput(
                    f"{here} has no benchmarks of {_TOOLS}. "
                    'Name yours with --bench PATH, or give --command "…".'
                )
        return sorted({*files})

    def _own_suite_files(self, name: str) -> list[discovery.SuiteFile] | None:
        """Those of its commit, unless they are just the working tree's."""
        side = self.sides.untouched(ref := self.ref(name))
        folder = self.sides.folder_of(side)
        paths = (Path(os.path.relpath(path)) for path in self.settings.suites)
        inside = [
            path for path in paths if self.sides.copy_of(side, str(path)) != str(path.resolve())
        ]
        files = discovery.suites_at(folder, inside)
        if self.settings.discover:
            every = discovery.files_below(folder, Path())
            files += discovery.suites_among(folder, every, are_named=False)
        is_same = side is self.sides[ref] and {*files} <= {*self._suite_files}
        return None if is_same or not side.snapshot.commit else sorted({*files})

    @property
    def sides(self) -> Sides:
        """Kept for the run's jobs, so that a later edit or commit changes no side."""
        if (key := f"sides of {self.name}") not in self.config.memo:
            own = self.settings
            sources = [Path(one["source"]) for one in self._named.values() if "source" in one]
            refs = list(filter(None, map(self.ref, self._in_use or self._entries)))
            wishes = Wishes(own.python, [*own.groups], [*own.requirements])
            self.config.memo[key] = Sides(self.config, refs, self._suite_files, sources, wishes)
        found: Sides = self.config.memo[key]
        return found

    def _list(self) -> Catalogue:
        settings, named, last = self.settings, dict(self._named), self._in_use[-1]
        files = {Place(last): self._suite_files}
        if self._are_built:
            packages = self.sides[self.ref(last)].main_packages
            named = named | import_benchmarks(packages) | named
        self._check_bisection()
        for name in self._in_use if self.has_commits else ():
            files[Place(name)] = self._suite_files
            if (own := self._own_suite_files(name)) is not None:
                files[Place(name, is_own=True)] = own
        surveyor = Surveyor(
            self._survey,
            self._in_use,
            settings.longest_step_seconds,
            self._survey_log,
            self.has_commits,
        )
        found = surveyor.catalogue(files, named, settings.select or "", self.place("select"))
        if self.has_commits:
            self._try_own_functions(found)
            say(forecast(found))
        return found

    def _try_own_functions(self, found: Catalogue) -> None:
        """A function that a commit has in another version is not new there."""
        functions = {recipe: one for recipe, one in found.benchmarks.items() if "source" in one}
        for name, (recipe, one) in itertools.product(self._in_use, functions.items()):
            if self.sides.has_other(self.ref(name), one["source"], one["function"]):
                [outcome] = self._survey(Place(name), [one])
                if "error" in outcome:
                    found.own[name, recipe] = {**one, "why": outcome["error"]}

    @property
    def _survey_log(self) -> Path:
        return self.config.shared.results.root / "logs" / self.name / "survey.log"

    def _survey(self, place: Place, steps: list[Json]) -> list[Json]:
        """Each step's outcome. None is kept: what is skipped or slow today may not stay so.

        Those of one home that follow one another share a process, which collects them once.
        """
        ensure_environment(place.implementation, self._entries[place.implementation])
        limit_seconds, outcomes = self.settings.longest_step_seconds, []
        self._survey_log.parent.mkdir(parents=True, exist_ok=True)
        for _, group in itertools.groupby(steps, lambda step: (step["kind"], step.get("home"))):
            program = self.program(place, (own := list(group))[0])
            program = replace(program, module="cellbench.suites.custom.survey", is_watched=False)
            told = [
                self._context | self.as_told(place, one) | {"group": at}
                for at, one in enumerate(own)
            ]
            assignment: Json = {
                "collected": list(dict.fromkeys(step["file"] for step in own if "file" in step)),
                "side": told[0].get("side"),
                "enough_seconds": limit_seconds,
                "patience_seconds": PATIENCE * limit_seconds,
            }
            seconds = self.config.shared.timeout_seconds
            with machine_lock(exclusive=False) as lock, self._survey_log.open("ab") as log:
                outcomes += run_steps(program, assignment, told, None, log, lock, seconds)
        return outcomes

    def _check_bisection(self) -> None:
        if not self.settings.bisect:
            return
        refs = list(map(self.ref, self._in_use))
        if len(refs) != 2 or not all(refs) or self._comparisons != 1:
            raise BadInput(
                f"{self.place('bisect')}: it needs one entry of compare, whose sides both have git."
            )
        self.sides.commit_line(*refs)


@functools.cache
def _asv_runner() -> str:
    """Every side loads cellbench's own, so none has to install it."""
    spec = importlib.util.find_spec("asv_runner")
    assert spec and spec.origin
    return str(Path(spec.origin).parent)
