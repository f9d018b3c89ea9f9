"""The `custom` family's answers to the core's questions."""

import functools
import importlib.util
import itertools
import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from cellbench.config.settings import Count, Name, UserPath, ZeroOrMore
from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput, say
from cellbench.core.pairing import PROFILE
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.core.verdict import COMMITS, CULPRIT, OWN_BENCHMARK, Check, benchmark_name
from cellbench.identity.trees import unignored_files
from cellbench.measure.steps import run_steps
from cellbench.plan.capabilities import Measure
from cellbench.plan.conda import ensure_environment
from cellbench.plan.family import Dataset
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.lock import machine_lock
from cellbench.suites.custom import catalogue, discovery
from cellbench.suites.custom.commits.builder import Side
from cellbench.suites.custom.commits.sides import GitEntry, Sides, Wishes
from cellbench.suites.custom.forecast import forecast
from cellbench.suites.custom.params import typed_params
from cellbench.suites.custom.surveying import PATIENCE, Place, Surveyor
from cellbench.suites.searching import CAPACITY, SearchingFamily, SearchingSettings
from cellbench.worker.sampling import find_profiler

_REVISION = 3  # raise it when a change to the measuring process would alter a number
_NO_DATA = "the functions' own data"
_MODULE = "cellbench.suites.custom.measure"
_COMMIT = re.compile(r"commit-([0-9a-f]{12})")
_TOOLS = "pytest-benchmark, pytest-codspeed, asv or pyperf"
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


class CustomFamily(SearchingFamily):
    settings: CustomSettings
    settings_model = CustomSettings
    backends = ("python",)
    speed_metric = "wall_time"

    def __init__(
        self, name: str, settings: CustomSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._params = typed_params(settings.params, ("custom", "params"), config.layers)
        locate = config.layers.locate
        self._named = {
            key: catalogue.named_benchmark(key, one, locate)
            for key, one in settings.recipes.items()
        }
        self._compared = [
            entry for entry in config.compare if entry.family.strip().lower() == "custom"
        ]
        self.explores, self._tried = bool(self._compared), set[tuple[str, str]]()
        is_listed = "custom" in (one.strip().lower() for one in config.shared.families)
        names = [
            *(self.implementations if is_listed else ()),
            *(side for e in self._compared for side in (e.baseline, e.candidate)),
        ]
        by_case = {key.casefold(): key for key in self.entries}
        self._in_use = list(
            dict.fromkeys(filter(None, (by_case.get(n.strip().casefold()) for n in names)))
        )

        is_built = all(map(self._ref, self._in_use))
        self._has_commits = bool(self._compared) and is_built and not is_listed

    @functools.cached_property
    def _catalogue(self) -> catalogue.Catalogue:
        """If it is in use, this builds its commits and lists its suites, once for a run's jobs."""
        if not self._in_use:
            return catalogue.Catalogue(self._named)
        if (key := f"catalogue of {self.name}") not in self.config.memo:
            self.config.memo[key] = self._list()
        found: catalogue.Catalogue = self.config.memo[key]
        return found

    @functools.cached_property
    def recipes(self) -> list[str]:  # type: ignore[override]
        return self._with_searches([*self._catalogue.benchmarks])

    @functools.cached_property
    def known_recipes(self) -> list[str]:  # type: ignore[override]
        kinds = ("", CAPACITY, f"{PROFILE}-")
        return [kind + recipe for kind in kinds for recipe in self._catalogue.benchmarks]

    def cells(self) -> list[Cell]:
        if not self._catalogue.benchmarks:
            raise BadInput(
                f"{self.place('recipes')}: names no function. Add one, as in "
                'custom: {recipes: {encode: "bench/encode.py:build"}}.'
            )
        return super().cells()

    def admit(self, implementation: str) -> None:
        if (match := _COMMIT.fullmatch(implementation)) and self._compared:
            env = self.entries[self._in_use[-1]].env
            self.entries.setdefault(
                implementation, GitEntry(backend="python", git=match[1], env=env)
            )

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        plain = self._plain(recipe)
        if lapse := self._catalogue.lapses.get((implementation, plain)):
            return lapse.why
        return self._why_not_listed(implementation, [*self._catalogue.benchmarks], plain)

    def judge_unpaired(self, baseline: str, candidate: str, recipe: str) -> str:
        outcome = self._catalogue.judge_unpaired(baseline, candidate, recipe)
        return outcome or super().judge_unpaired(baseline, candidate, recipe)

    def title(self, recipe: str) -> str:
        return str(self._benchmark(recipe).get("title", recipe))

    def pair_remarks(self, baseline: str, candidate: str) -> list[Check]:
        if not all(refs := [self._ref(baseline), self._ref(candidate)]):
            return []
        pair, found = Cell(self.name, f"{baseline}..{candidate}", "", 0, 1), self._catalogue
        whole, sides = f"{self.name}/{pair.implementation}", self._sides.compared(*refs)
        checks = [Check(whole, COMMITS, "note", "{before} → {after}".format_map(sides), [], sides)]
        if found.compares_nothing(baseline, candidate):
            checks.append(Check(whole, "pair", "unconfirmed", "no benchmark runs on both sides"))
        for side, name in (("baseline", baseline), ("candidate", candidate)):
            for recipe in (recipe for own, recipe in found.own if own == name):
                why = found.own[name, recipe]["why"]
                detail = f"the {side} runs its own version, as today's does not run there: {why}"
                row = benchmark_name(replace(pair, recipe=recipe))
                if not found.judge_unpaired(baseline, candidate, recipe):
                    checks.append(Check(row, OWN_BENCHMARK, "note", detail))
        if self.settings.bisect and self._bisect_file.exists():
            answers = json.loads(self._bisect_file.read_bytes()).items()
            checks += [
                Check(row, CULPRIT, "note", f"{self.title(row.split('/')[2])}: {one['answer']}")
                for row, one in answers
            ]
            if not answers:
                change = "improved" if self.settings.bisect == "faster" else "regressed"
                detail = f"No benchmark has {change}, so no commit is looked for."
                checks.append(Check(whole, CULPRIT, "note", detail))
        return checks

    def prepare(self) -> Dataset:
        return Dataset.without_files(_NO_DATA)

    def named_paths(self) -> dict[tuple[str, ...], object]:
        written = {key: one for key, one in self.settings.recipes.items() if isinstance(one, str)}
        suites = {("suites", str(at)): path for at, path in enumerate(self.settings.suites)}
        files = {("recipes", key): text.rpartition(":")[0] for key, text in written.items()}
        return dict([*files.items(), *suites.items()])

    def work(self, cell: Cell) -> Json:
        plan = self.settings.model_dump(
            include={"warmup_steps", "warmup_seconds", "steps", "seconds"}
        )
        benchmark = self._benchmark(cell.recipe)
        own: Json = {
            key: benchmark[key] for key in ("function", "command", "id") if key in benchmark
        }
        recipe: Json = {"name": self._plain(cell.recipe), **own, **plan}
        if cell.recipe.startswith(CAPACITY):
            recipe |= {"warmup_steps": 0, "warmup_seconds": 0, "steps": 2, "seconds": 0}
            recipe["memory_cap_mib"] = self._attempt_demands().memory_cap_mib
        settings = {"params": self._params, "threads": self._threads}
        return {"settings": settings, "recipe": recipe}

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        return self._program(*self._as_run(cell))

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work, is_chosen = self.work(cell), self.config.layers.is_set_by_user("custom", "seconds")
        place, benchmark = self._as_run(cell)
        return {
            **work["recipe"],
            **work["settings"],
            **self._as_told(place, benchmark),
            **({"profiler": find_profiler()} if self._is_profile(cell.recipe) else {}),
            "collected": self._collected(cell, self._as_told(place, benchmark)),
            "is_known_to_run": self._has_commits and ("id" in benchmark or place.is_own),
            "trees": self.entries[cell.implementation].trees,
            "device": self.device_kind,
            # By default a pair is shorter than a plain cell, since it needs more seeds.
            "seconds_in_a_pair": self.settings.seconds if is_chosen else 0,
            "exits_in_order": True,
        }

    def demands(self, cell: Cell) -> Demands:
        if cell.recipe.startswith(CAPACITY):
            return self._attempt_demands()
        is_copy = cell.implementation in self.entries and bool(self._ref(cell.implementation))
        if self._is_profile(cell.recipe):
            return Demands([], aside=PROFILE, runs_a_copy=is_copy)
        is_command = self._benchmark(cell.recipe)["kind"] == "command"
        return Demands(["wall_time"], seeds_read_alike=is_command, runs_a_copy=is_copy)

    def judged_metric(self, recipe: str) -> str | None:
        benchmark = self._benchmark(recipe)
        return (
            None
            if "package" in benchmark
            else "peak_host_memory"
            if benchmark.get("is_memory")
            else "wall_time"
        )

    def watched_metrics(self, recipe: str) -> list[str]:
        return [] if self._benchmark(recipe)["kind"] == "command" else ["memory_growth"]

    def explore(self, measure: Measure) -> None:
        # Late: they bring pandas.
        from cellbench.analysis.results import load_family
        from cellbench.suites.custom import explaining

        store = self.config.shared.results
        explaining.explain(results := load_family(store, self.name), measure)
        if self.settings.bisect:
            wanted = "improvement" if self.settings.bisect == "faster" else "regression"
            found = explaining.find_commits(results, self._sides, self._ref, measure, wanted)
            replace_file(self._bisect_file, encode_json(found))

    @property
    def _bisect_file(self) -> Path:
        return self.config.shared.results.root / "bisect.json"

    def explored_cells(self) -> list[Cell]:
        store = self.config.shared.results
        profiles = (cell for cell in store.cells(self.name) if self._is_profile(cell.recipe))
        return [cell for cell in profiles if cell.implementation in self._in_use]

    def _is_profile(self, recipe: str) -> bool:
        benchmarks = self._catalogue.benchmarks
        return recipe not in benchmarks and recipe.removeprefix(f"{PROFILE}-") in benchmarks

    def _plain(self, recipe: str) -> str:
        return recipe.removeprefix(f"{PROFILE}-" if self._is_profile(recipe) else CAPACITY)

    def _benchmark(self, recipe: str) -> Json:
        return self._catalogue.benchmarks[self._plain(recipe)]

    def _as_run(self, cell: Cell) -> tuple[Place, Json]:
        """A search's commit may need its own version too, if an end of the search does."""
        found, key = self._catalogue, (name := cell.implementation, self._plain(cell.recipe))
        ends = (found.own.get((end, key[1])) for end in self._in_use)
        if (
            name not in self._in_use
            and key not in self._tried
            and (own := next(filter(None, ends), None))
        ):
            self._tried.add(key)
            [outcome] = self._survey(Place(name), [self._benchmark(cell.recipe)])
            if "error" in outcome:
                found.own[key] = own
        return Place(name, key in found.own), found.own.get(key) or self._benchmark(cell.recipe)

    def _as_told(self, place: Place, benchmark: Json) -> Json:
        """To a process of that side."""
        told = {"asv_runner": _asv_runner()} if benchmark["kind"] == "asv" else {}
        if not (side := self._side(place)):
            return benchmark | told
        if "source" in benchmark:
            told["source"] = self._sides.copy_of(side, benchmark["source"])
        return benchmark | told | {"side": self._sides.describe(side)}

    def _collected(self, cell: Cell, benchmark: Json) -> list[str]:
        """The files that its parent loads. Only a commit's spec covers all those of its suite."""
        if benchmark["kind"] == "pyperf":
            return []
        if "file" not in benchmark or not self._ref(cell.implementation):
            return [benchmark[key] for key in ("source", "file") if key in benchmark]
        return self._catalogue.loaded_with(cell.implementation, self._plain(cell.recipe))

    def _ref(self, implementation: str) -> str:
        return getattr(self.entries[implementation], "git", None) or ""

    def _side(self, place: Place) -> Side | None:
        if not (ref := self._ref(place.implementation)):
            return None
        return self._sides.untouched(ref) if place.is_own else self._sides[ref]

    @functools.cached_property
    def _suite_files(self) -> list[discovery.SuiteFile]:
        here, files = Path.cwd(), []
        for path in self.settings.suites:
            if not (own := discovery.suites_at(here, [path])):
                fault = f"holds no benchmark of {_TOOLS}" if path.exists() else "does not exist"
                raise BadInput(f"{self.place('suites')}: {path} {fault}. Check the path.")
            files += own
        if self.settings.discover:
            every = (file.relative_to(here) for file in unignored_files(here))
            files += discovery.suites_among(here, every, are_named=False)
            if not files and not self._named:
                raise BadInput(
                    f"{here} has no benchmarks of {_TOOLS}. "
                    'Name yours with --bench PATH, or give --command "…".'
                )
        return sorted({*files})

    def _own_suite_files(self, name: str) -> list[discovery.SuiteFile] | None:
        """Those of its commit, unless they are just the working tree's."""
        side = self._sides.untouched(ref := self._ref(name))
        folder = self._sides.folder_of(side)
        paths = (Path(os.path.relpath(path)) for path in self.settings.suites)
        inside = [
            path for path in paths if self._sides.copy_of(side, str(path)) != str(path.resolve())
        ]
        files = discovery.suites_at(folder, inside)
        if self.settings.discover:
            every = discovery.files_below(folder, Path())
            files += discovery.suites_among(folder, every, are_named=False)
        is_same = side is self._sides[ref] and {*files} <= {*self._suite_files}
        return None if is_same or not side.snapshot.commit else sorted({*files})

    @property
    def _sides(self) -> Sides:
        """Kept for the run's jobs, so that a later edit or commit changes no side."""
        if (key := f"sides of {self.name}") not in self.config.memo:
            own = self.settings
            sources = [Path(one["source"]) for one in self._named.values() if "source" in one]
            refs = list(filter(None, map(self._ref, self._in_use or self.entries)))
            wishes = Wishes(own.python, [*own.groups], [*own.requirements])
            self.config.memo[key] = Sides(self.config, refs, self._suite_files, sources, wishes)
        found: Sides = self.config.memo[key]
        return found

    def _program(self, place: Place, benchmark: Json) -> Program:
        implementation = place.implementation
        entry, cell = self.entries[implementation], Cell(self.name, implementation, "", 0, 1)
        source = benchmark.get("source") or (
            benchmark.get("file") and str(Path(benchmark["file"]).resolve())
        )
        program = self.new_program(
            cell,
            _MODULE,
            threads=self._threads,
            revision=_REVISION,
            source=source,
            cores=self._cores if self.device_kind == "cpu" else None,
            follows_requirements=True,
            # What another environment has installed must not lose to the working folder's copy.
            near_last=bool(entry.python or entry.source or self._ref(implementation)),
            is_watched=benchmark.get("kind") == "command",
            preload=[] if benchmark.get("kind") == "command" else [_MODULE],
        )
        if not (side := self._side(place)):
            return program
        if benchmark["kind"] == "asv":
            program = replace(program, env=self._sides.variables | program.env)
        # All of it is known by its content, so it needs no watch.
        variant: Json = {
            "tree": side.snapshot.id,
            "benchmarks": side.benchmarks,
            "libraries": side.dependencies,
        }
        variant["sources"] = dict.fromkeys(side.packages, side.snapshot.id)
        if source and self._sides.copy_of(side, source) == source:
            return replace(program, python=side.python, variant={"tree": side.snapshot.id})
        return replace(program, python=side.python, source=None, variant=variant, is_watched=False)

    def _list(self) -> catalogue.Catalogue:
        settings, named, last = self.settings, dict(self._named), self._in_use[-1]
        files = {Place(last): self._suite_files}
        if self._compared and all(map(self._ref, self._in_use)):
            packages = self._sides[self._ref(last)].main_packages
            named = named | catalogue.import_benchmarks(packages) | named
        self._check_bisection()
        for name in self._in_use if self._has_commits else ():
            files[Place(name)] = self._suite_files
            if (own := self._own_suite_files(name)) is not None:
                files[Place(name, is_own=True)] = own
        surveyor = Surveyor(
            self._survey,
            self._in_use,
            settings.longest_step_seconds,
            self._survey_log,
            self._has_commits,
        )
        found = surveyor.catalogue(files, named, settings.select or "", self.place("select"))
        if self._has_commits:
            self._try_own_functions(found)
            say(forecast(found))
        return found

    def _try_own_functions(self, found: catalogue.Catalogue) -> None:
        """A function that a commit has in another version is not new there."""
        functions = {recipe: one for recipe, one in found.benchmarks.items() if "source" in one}
        for name, (recipe, one) in itertools.product(self._in_use, functions.items()):
            if self._sides.has_other(self._ref(name), one["source"], one["function"]):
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
        ensure_environment(place.implementation, self.entries[place.implementation])
        context: Json = {"name": "", "seed": 0, "batch": self.batches[0], "params": self._params}
        context |= {"device": self.device_kind, "threads": self._threads}
        limit_seconds, outcomes = self.settings.longest_step_seconds, []
        self._survey_log.parent.mkdir(parents=True, exist_ok=True)
        for _, group in itertools.groupby(steps, lambda step: (step["kind"], step.get("home"))):
            program = self._program(place, (own := list(group))[0])
            program = replace(program, module="cellbench.suites.custom.survey", is_watched=False)
            told = [
                context | self._as_told(place, one) | {"group": at} for at, one in enumerate(own)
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
        refs = list(map(self._ref, self._in_use))
        if len(refs) != 2 or not all(refs) or len(self._compared) != 1:
            raise BadInput(
                f"{self.place('bisect')}: it needs one entry of compare, whose sides both have git."
            )
        self._sides.commit_line(*refs)


@functools.cache
def _asv_runner() -> str:
    """Every side loads cellbench's own, so none has to install it."""
    spec = importlib.util.find_spec("asv_runner")
    assert spec and spec.origin
    return str(Path(spec.origin).parent)
