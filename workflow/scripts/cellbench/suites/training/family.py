"""The `training` family's answers to the core's questions."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import Field

from cellbench.suite import (
    DIVERT,
    REFUSE,
    BadInput,
    Cell,
    Config,
    Count,
    Dataset,
    Demands,
    Family,
    Implementation,
    Json,
    Measure,
    Name,
    OneOrMore,
    Program,
    Seed,
    Settings,
    UserPath,
    ZeroOrMore,
    available_mib,
    best_guard,
    find_profiler,
    split_function,
    usable_cores,
    users_threads,
)
from cellbench.suites.training import tuning
from cellbench.suites.training.command import Command, read_command
from cellbench.suites.training.rows import ROWS, TOGETHER, settings_in
from cellbench.suites.training.surroundings import shared_caches

_REVISION = 3  # raise it when a change to the measuring would alter a number
_TUNING_VARIABLE = "CELLBENCH_TUNING"  # puts the settings on trial into a row's subject
_Seconds = Annotated[float, Field(ge=0, le=86400)]
_GUARDED = {
    DIVERT: "What it writes is thrown away",
    REFUSE: "This system cannot divert its writes, so they are refused. If it must write, point it "
    "at an empty folder, and name that with --allow-write",
    "": "Unguarded, it may change your files, and save a model that is half trained",
}


class Script(Settings):
    command: Annotated[str, Field(pattern=r"^[^\x00]*\S[^\x00]*$")]
    loader: str | None = None


class TrainingSettings(Settings):
    recipes: dict[Name, object]
    implementations: OneOrMore[str]
    seeds: OneOrMore[Seed]
    batch: OneOrMore[Count]
    warmup_seconds: _Seconds
    seconds: _Seconds
    start_seconds: _Seconds
    allow_write: ZeroOrMore[UserPath]
    unguarded: bool
    tune: bool
    tune_seconds: _Seconds


class TrainingFamily(Family):
    settings: TrainingSettings
    settings_model = TrainingSettings
    backends = ROWS
    has_rivals = False

    def __init__(
        self, name: str, settings: TrainingSettings, config: Config, device_kind: str
    ) -> None:
        super().__init__(name, settings, config, device_kind)
        self._recipes = {recipe: self._read(recipe) for recipe in settings.recipes}
        self.recipes, self.known_recipes = [*self._recipes], [*self._recipes]
        self.explores = settings.tune
        self.view = {"tune": 1} if settings.tune else {}
        has_script = any(isinstance(recipe, Script) for recipe in self._recipes.values())
        if has_script and settings.batch != (1,):
            raise BadInput(f"{self.place('batch')}: a command sets its own batch size. Remove it.")
        if settings.tune and not {*ROWS} <= {*self.implementations}:
            raise BadInput(f"{self.place('tune')}: it needs the implementations {', '.join(ROWS)}.")

    def cells(self) -> list[Cell]:
        if not self._recipes:
            raise BadInput(
                f"{self.place('recipes')}: names no script. Add one, as in "
                'training: {recipes: {mine: {command: "python train.py"}}}.'
            )
        return super().cells()

    def admit(self, implementation: str) -> None:
        if settings := settings_in(implementation):
            env = {_TUNING_VARIABLE: json.dumps(settings)}
            self.entries.setdefault(implementation, Implementation(backend=TOGETHER, env=env))

    def explore(self, measure: Measure) -> None:
        limits = tuning.Limits(len(usable_cores()), available_mib(), self.settings.tune_seconds)
        for recipe in self.recipes:
            for batch in self.batches:
                first = Cell(self.name, TOGETHER, recipe, self.seeds[0], batch)
                tuning.tune(first, self.seeds, limits, measure)

    def explored_cells(self) -> list[Cell]:
        stored = [
            c for c in self.config.shared.results.cells(self.name) if c.recipe in self.recipes
        ]
        for cell in stored:
            self.admit(cell.implementation)
        return [c for c in stored if c.implementation == TOGETHER or settings_in(c.implementation)]

    def prepare(self) -> Dataset:
        return Dataset.without_files("the script's own data")

    def warnings(self) -> list[str]:
        allowed = ", ".join(map(str, self.settings.allow_write))
        return [
            f"the script will be stopped early, and may be started again. {_GUARDED[self._guard]}",
            *([f"it may really overwrite or delete what is in {allowed}"] if allowed else []),
            "the usual experiment trackers are switched off, but an upload cannot be stopped",
        ]

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        scripts = {(c.recipe, self._command(c).script) for c in cells}
        problems = [
            f"{self.place('recipes', recipe)}: {script} does not exist. Check the path."
            for recipe, script in scripts
            if script and not Path(script).is_file()
        ]
        problems += [
            f"{self.place('allow_write')}: {path} does not exist. Make it first."
            for path in self.settings.allow_write
            if not path.exists()
        ]
        if (cells or self.explores) and not (self._guard or self.settings.unguarded):
            problems.append(
                f"this system cannot keep the script from changing your files ({best_guard()[1]}). "
                "Turn off its saving, and add --unguarded, or unguarded: true."
            )
        return problems

    def named_paths(self) -> dict[tuple[str, ...], object]:
        return {
            ("recipes", name): read_command(own.command, Path()).script
            if isinstance(own, Script)
            else own[0]
            for name, own in self._recipes.items()
        }

    def work(self, cell: Cell) -> Json:
        own = self._recipes[cell.recipe]
        recipe = own.model_dump() if isinstance(own, Script) else {"function": own[1]}
        settings = self.settings.model_dump(include={"warmup_seconds", "seconds"})
        return {
            "settings": {**settings, "thread_variables": users_threads()},
            "recipe": {"name": cell.recipe, **recipe},
        }

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        entry, command = self.entries[cell.implementation], self._command(cell)
        is_known, visible = bool(command.python), os.environ.get("CUDA_VISIBLE_DEVICES", "")
        gpus = {"gpus": len(visible.split(",")) if visible else "all"}
        return Program(
            entry.interpreter if entry.python else command.python or sys.executable,
            "cellbench.suites.training.launch",
            entry.env,
            threads=None,
            backend=entry.backend,
            revision=_REVISION,
            source=command.script if command.script and Path(command.script).is_file() else None,
            plugins=list(filter(None, [command.module])) if is_known else [],
            follows_requirements=True,
            trees=entry.trees,
            starts_command=True,
            variant=gpus if self._has_all_gpus(cell) else {},
            guard=self._guard,
            writable=[
                *(str(path.absolute()) for path in self.settings.allow_write),
                *shared_caches(os.environ | entry.env, self._folder(cell)),
            ],
        )

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        entry, own = self.entries[cell.implementation], self._recipes[cell.recipe]
        is_script = isinstance(own, Script)
        return {
            **self.work(cell)["settings"],
            **(own.model_dump() if isinstance(own, Script) else {"command": None, "loader": None}),
            "build": None if is_script else own,
            "row": entry.backend,
            "tuning": settings_in(cell.implementation) or {},
            "folder": str(self._folder(cell)),
            "has_own_python": bool(entry.python),
            **self.settings.model_dump(include={"start_seconds", "tune_seconds"}),
            "device": self.device_kind,
            "profiler": find_profiler(),
        }

    def demands(self, cell: Cell) -> Demands:
        entry = self.entries[cell.implementation]
        script = f"{cell.recipe} {entry.python} {entry.source} {entry.env}"
        return Demands(
            ["throughput"] * (entry.backend == TOGETHER),  # the others may have no loader to time
            gpus=0 if self._has_all_gpus(cell) else 1,
            takes_turns=False,
            runs_alone=True,
            seeds_read_alike=isinstance(self._recipes[cell.recipe], Script),
            fails_with=script,
            shares_launch=script,
        )

    def _has_all_gpus(self, cell: Cell) -> bool:
        """As in the user's terminal, unless they have chosen one."""
        is_open = self.device_kind == "cuda" and ":" not in self.config.shared.device
        return is_open and isinstance(self._recipes[cell.recipe], Script)

    @property
    def _guard(self) -> str:
        return "" if self.settings.unguarded else best_guard()[0]

    def _folder(self, cell: Cell) -> Path:
        """A command runs in its side's checkout, so that it reads that side's files."""
        source = self.entries[cell.implementation].source
        is_script = isinstance(self._recipes[cell.recipe], Script)
        return (source if source and is_script else Path()).absolute()

    def _command(self, cell: Cell) -> Command:
        own = self._recipes[cell.recipe]
        if isinstance(own, Script):
            return read_command(own.command, self._folder(cell))
        return Command(sys.executable, own[0])

    def _read(self, recipe: str) -> Script | tuple[str, str]:
        written, place = self.settings.recipes[recipe], self.place("recipes", recipe)
        if not isinstance(written, dict):
            if function := split_function(str(written)):
                return function
            raise BadInput(f'{place}: write {{command: "python train.py"}}, or FILE.py:FUNCTION.')
        script = self.parse(Script, written, "recipes", recipe)
        try:
            read_command(script.command, Path())
        except ValueError as error:
            raise BadInput(f"{place}: a shell cannot read it ({error}). Mend its quotes.") from None
        return script
