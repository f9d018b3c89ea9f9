"""The `custom` family's answers to the core's questions."""

import functools
import re
from pathlib import Path

from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.pairing import PROFILE
from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.core.verdict import Check
from cellbench.plan.capabilities import Measure
from cellbench.plan.family import Dataset
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.suites.custom import catalogue, remarks
from cellbench.suites.custom.commits.sides import GitEntry
from cellbench.suites.custom.params import typed_params
from cellbench.suites.custom.settings import CustomSettings
from cellbench.suites.custom.surveying import Place
from cellbench.suites.custom.workbench import Workbench
from cellbench.suites.searching import CAPACITY, SearchingFamily
from cellbench.worker.sampling import find_profiler

_REVISION = 3  # raise it when a change to the measuring process would alter a number
_NO_DATA = "the functions' own data"
_MODULE = "cellbench.suites.custom.measure"
_COMMIT = re.compile(r"commit-([0-9a-f]{12})")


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
        context: Json = {"name": "", "seed": 0, "batch": self.batches[0], "params": self._params}
        context |= {"device": device_kind, "threads": self._threads}
        self._bench = Workbench(
            self, self._named, self._in_use, self._program, context, len(self._compared), is_listed
        )

    @property
    def _catalogue(self) -> catalogue.Catalogue:
        return self._bench.catalogue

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
        if not all(refs := [self._bench.ref(baseline), self._bench.ref(candidate)]):
            return []
        pair = Cell(self.name, f"{baseline}..{candidate}", "", 0, 1)
        asked = {"project": Path.cwd().name, "flags": self.settings.choice_as_flags}
        checks = remarks.on_commits(
            pair, self._bench.sides.compared(*refs) | asked, self._catalogue
        )
        if wanted := self.settings.bisected_outcome:
            checks += remarks.on_bisection(pair, self._bisect_file, wanted, self._catalogue)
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
        return self._bench.program(*self._as_run(cell))

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        work, is_chosen = self.work(cell), self.config.layers.is_set_by_user("custom", "seconds")
        place, benchmark = self._as_run(cell)
        return {
            **work["recipe"],
            **work["settings"],
            **self._bench.as_told(place, benchmark),
            **({"profiler": find_profiler()} if self._is_profile(cell.recipe) else {}),
            "collected": self._collected(cell, self._bench.as_told(place, benchmark)),
            "is_known_to_run": self._bench.has_commits and ("id" in benchmark or place.is_own),
            "trees": self.entries[cell.implementation].trees,
            "device": self.device_kind,
            # By default a pair is shorter than a plain cell, since it needs more seeds.
            "seconds_in_a_pair": self.settings.seconds if is_chosen else 0,
            "exits_in_order": True,
        }

    def demands(self, cell: Cell) -> Demands:
        if cell.recipe.startswith(CAPACITY):
            return self._attempt_demands()
        is_copy = cell.implementation in self.entries and bool(self._bench.ref(cell.implementation))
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
        if wanted := self.settings.bisected_outcome:
            found = explaining.find_commits(
                results, self._bench.sides, self._bench.ref, measure, wanted
            )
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
        return self._bench.as_run(cell.implementation, self._plain(cell.recipe))

    def _collected(self, cell: Cell, benchmark: Json) -> list[str]:
        """The files that its parent loads. Only a commit's spec covers all those of its suite."""
        if benchmark["kind"] == "pyperf":
            return []
        if "file" not in benchmark or not self._bench.ref(cell.implementation):
            return [benchmark[key] for key in ("source", "file") if key in benchmark]
        return self._catalogue.loaded_with(cell.implementation, self._plain(cell.recipe))

    def _program(self, implementation: str, benchmark: Json) -> Program:
        entry, cell = self.entries[implementation], Cell(self.name, implementation, "", 0, 1)
        source = benchmark.get("source") or (
            benchmark.get("file") and str(Path(benchmark["file"]).resolve())
        )
        return self.new_program(
            cell,
            _MODULE,
            threads=self._threads,
            revision=_REVISION,
            source=source,
            cores=self._cores if self.device_kind == "cpu" else None,
            follows_requirements=True,
            # What another environment has installed must not lose to the working folder's copy.
            near_last=bool(entry.python or entry.source or self._bench.ref(implementation)),
            is_watched=benchmark.get("kind") == "command",
            preload=[] if benchmark.get("kind") == "command" else [_MODULE],
        )
