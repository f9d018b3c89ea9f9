"""The `custom` family's answers to the core's questions."""

import functools
import itertools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cellbench.config.settings import Count, Name, UserPath, ZeroOrMore
from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.pairing import PROFILE
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.plan.capabilities import Measure
from cellbench.plan.conda import ensure_environment
from cellbench.plan.family import Dataset
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.suites.custom import catalogue, discovery
from cellbench.suites.custom.commits.builder import Side
from cellbench.suites.custom.commits.sides import GitEntry, Sides
from cellbench.suites.custom.params import typed_params
from cellbench.suites.searching import CAPACITY, SearchingFamily, SearchingSettings
from cellbench.worker.sampling import find_profiler

_REVISION = 2  # raise it when a change to the measuring process would alter a number
_NO_DATA = "the functions' own data"
_MODULE = "cellbench.suites.custom.measure"
_COMMIT = re.compile(r"commit-([0-9a-f]{12})")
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
    bisect: bool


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
        self.explores = bool(self._compared)
        is_listed = "custom" in (one.strip().lower() for one in config.shared.families)
        names = [
            *(self.implementations if is_listed else ()),
            *(side for e in self._compared for side in (e.baseline, e.candidate)),
        ]
        by_case = {key.casefold(): key for key in self.entries}
        self._in_use = list(
            dict.fromkeys(filter(None, (by_case.get(n.strip().casefold()) for n in names)))
        )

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
        why = self._catalogue.not_run.get((implementation, plain))
        return why or self._why_not_listed(implementation, [*self._catalogue.benchmarks], plain)

    def judge_unpaired(self, baseline: str, candidate: str, recipe: str) -> str:
        if any((name, recipe) in self._catalogue.not_run for name in (baseline, candidate)):
            return self._catalogue.judge_unpaired(baseline, candidate, recipe)
        return super().judge_unpaired(baseline, candidate, recipe)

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
        return self._program(cell.implementation, self._benchmark(cell.recipe))

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work, is_chosen = self.work(cell), self.config.layers.is_set_by_user("custom", "seconds")
        benchmark, side = self._benchmark(cell.recipe), self._side(cell.implementation)
        if side and "source" in benchmark:
            benchmark = {**benchmark, "source": self._sides.copy_of(side, benchmark["source"])}
        return {
            **work["recipe"],
            **work["settings"],
            **benchmark,
            **({"side": self._sides.describe(side)} if side else {}),
            **({"profiler": find_profiler()} if self._is_profile(cell.recipe) else {}),
            "collected": self._collected(cell.implementation, benchmark),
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
            found = explaining.find_commits(results, self._sides, self._ref, measure)
            replace_file(store.root / "bisect.json", encode_json(found))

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

    def _collected(self, implementation: str, benchmark: Json) -> list[str]:
        """The files that its parent loads. Only a commit's spec covers all those of its suite."""
        if "file" not in benchmark or not self._ref(implementation):
            return [benchmark[key] for key in ("source", "file") if key in benchmark]
        return self._catalogue.files_of(benchmark["kind"])

    def _ref(self, implementation: str) -> str:
        return getattr(self.entries[implementation], "git", None) or ""

    def _side(self, implementation: str) -> Side | None:
        return self._sides[ref] if (ref := self._ref(implementation)) else None

    @functools.cached_property
    def _suite_files(self) -> list[Path]:
        files = []
        for path in self.settings.suites:
            if not (own := discovery.files_in(path)):
                fault = (
                    "holds no benchmark of pytest's or asv's" if path.exists() else "does not exist"
                )
                raise BadInput(f"{self.place('suites')}: {path} {fault}. Check the path.")
            files += [Path(os.path.relpath(file)) for file in own]
        return list(dict.fromkeys(files))

    @property
    def _sides(self) -> Sides:
        """Kept for the run's jobs, so that a later edit or commit changes no side."""
        if (key := f"sides of {self.name}") not in self.config.memo:
            sources = [Path(one["source"]) for one in self._named.values() if "source" in one]
            refs = list(filter(None, map(self._ref, self._in_use or self.entries)))
            self.config.memo[key] = Sides(
                self.config, refs, [*self._suite_files, *sources], [*self.settings.requirements]
            )
        found: Sides = self.config.memo[key]
        return found

    def _program(self, implementation: str, benchmark: Json) -> Program:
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
        if not (side := self._side(implementation)):
            return program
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
        settings, last = self.settings, self._in_use[-1]
        found = dict(self._named)
        if self._suite_files:
            found = (
                catalogue.list_suites(self._suite_files, last, self._survey, self._survey_log)
                | found
            )
        sides = list(map(self._side, self._in_use))
        if self._compared and sides[-1] and all(sides) and sides[-1].is_installed:
            for recipe, benchmark in catalogue.import_benchmarks(sides[-1].packages).items():
                found.setdefault(recipe, benchmark)
        chosen = catalogue.select(found, settings.select or "", self.place("select"))
        self._check_bisection()
        not_run = catalogue.try_each(
            chosen, self._in_use, self._survey, settings.longest_step_seconds
        )
        return catalogue.Catalogue(chosen, not_run)

    @property
    def _survey_log(self) -> Path:
        return self.config.shared.results.root / "logs" / self.name / "survey.log"

    def _survey(self, name: str, steps: list[Json]) -> list[Json]:
        """Those of one kind that follow one another share a process, which collects them once."""
        ensure_environment(name, self.entries[name])
        side, limit_seconds = self._side(name), self.settings.longest_step_seconds
        outcomes = []
        for _, group in itertools.groupby(steps, lambda step: step["kind"]):
            program = self._program(name, (own := list(group))[0])
            program = replace(program, module="cellbench.suites.custom.survey", is_watched=False)
            assignment: Json = {
                "collected": list(dict.fromkeys(step["file"] for step in own if "file" in step)),
                "side": side and self._sides.describe(side),
                "enough_seconds": limit_seconds,
                "patience_seconds": catalogue.PATIENCE * limit_seconds,
            }
            seconds = self.config.shared.timeout_seconds
            outcomes += discovery.survey(program, assignment, own, self._survey_log, seconds)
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
