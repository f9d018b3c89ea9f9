"""What the Snakefile and the rules ask. The one module that knows Snakemake's insides.

Snakemake deletes, restores and touches the outputs of its jobs, and even `update()` can lose
one: after a failure it copies back a backup that a full disk has cut short. So a stored cell is
never the output of a job. `validate` is a checkpoint that lists the missing cells, only those
get a job, and a path on the command line names a rule that has no output.
"""

import argparse
import functools
import json
import logging
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from snakemake.cli import get_argument_parser
from snakemake.logging import logger

import cellbench
from cellbench.core.arguments import ConfigArguments
from cellbench.core.cell import PATH_TEMPLATE, Cell
from cellbench.core.errors import BadInput, exit_on_error, suggest
from cellbench.core.layers import read_config_file
from cellbench.core.lock import file_lock
from cellbench.core.store import Store, unique_stamp
from cellbench.core.verdict import Check, Verdict
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.run_folder import RunFolder
from cellbench.report.verdict import write_verdict

TABLES = (
    "cells.csv",
    "summary.csv",
    "summary.parquet",
    "coverage.csv",
    "pairwise.csv",
    "gates.json",
)
_WHOLE_MATRIX_RULES = (
    "all",
    "prepare",
    "build",
    "validate",
    "preflight",
    "compare",
    "plot",
    "gate",
)
_RULES = (*_WHOLE_MATRIX_RULES, "replot")
_CHATTER = ("Assuming unrestricted", "Building DAG", "Using shell", "Conda environments: ignored")
_ECHOES_OF_A_FAILURE = ("CalledProcessError", "Exiting because a job")


@functools.cache
def _command_line() -> argparse.Namespace:
    """Snakemake tells a workflow its targets only after the rules have been read."""
    options: argparse.Namespace = get_argument_parser().parse_known_args()[0]
    return options


def check_config_files() -> None:
    """Called by the default profile, before Snakemake reads these files with no limits."""
    with exit_on_error():
        for path in _command_line().configfile or ():
            if not Path(path).exists() and (str(path) in _RULES or Cell.from_path(Path(path))):
                raise BadInput(f"--configfile took '{path}' for a file. Put targets before it.")
            read_config_file(Path(path))


class Run:
    def __init__(self, workflow: Any) -> None:
        self._workflow = workflow
        self._locks = ExitStack()
        options = _command_line()
        targets = list(map(str, options.targets or ["all"]))
        paths = [*targets, *(options.forcerun or ()), *(options.until or ())]
        self._paths = [
            path
            for path in dict.fromkeys(paths)
            if path not in (*_RULES, "measure", "search", "add_seeds")
        ]
        self._is_preflight_target = "preflight" in targets
        self._is_gate_target = "gate" in targets
        with exit_on_error():
            matrix = load_matrix(_config_arguments(workflow.config_settings))
            self._store = store = matrix.store
            if self._is_gate_target and not options.dryrun:
                _withdraw_verdict(store)
            self.report = str(store.root / "report.html")
            self.tables = [
                str(store.root / f.name / t) for f in matrix.involved_families for t in TABLES
            ]
            self.derived_targets = [path for path in self._paths if self._is_derived(path)]
            self.cell_targets = [path for path in self._paths if path not in self.derived_targets]
            self._with_matrix = bool(self.derived_targets or {*targets} & {*_WHOLE_MATRIX_RULES})
            cell_paths = list(map(Path, self.cell_targets))
            self._request = Request.of(matrix, cell_paths, with_matrix=self._with_matrix)
        self._position = {cell: at for at, cell in enumerate(self._request.cells)}
        self.folder = RunFolder(store.root / "logs" / "runs" / unique_stamp())
        self.limit_pattern = str(self.folder.limit_file("{first}"))
        self.limit_files = [self.folder.limit_file(c.path) for c in self._request.first_attempts]
        self.seeds_files = (
            [self.folder.seeds_file] if self._is_gate_target and self._request.plans else []
        )
        has_sources = any(
            (entry.source and entry.is_external) or entry.conda
            for entry in matrix.config.implementations.values()
        )
        self.build_files = [self.folder.build_file] if has_sources else []
        self.cell_pattern = str(store.root / PATH_TEMPLATE)
        self.cell_log_pattern = str((store.root / "logs" / PATH_TEMPLATE).with_suffix(".log"))
        self._is_quiet = not (options.verbose or options.printshellcmds or options.dryrun)
        if self._is_quiet:
            logger.addFilter(self._is_worth_showing)
        self._has_started = False

    @property
    def job(self) -> list[str]:
        """The start of every job's command."""
        python = (
            "python" if self._workflow.deployment_settings.deployment_method else sys.executable
        )
        scripts = str(Path(cellbench.__file__).parents[1])
        search_path = os.pathsep.join(filter(None, [scripts, os.environ.get("PYTHONPATH")]))
        # -P: a user's random.py in the working folder must not shadow the real one.
        return ["env", f"PYTHONPATH={search_path}", python, "-P", "-m", "cellbench.jobs"]

    @property
    def request_options(self) -> list[str]:
        return [
            f"--run={self.folder.path}",
            *(["--with-matrix"] if self._with_matrix else []),
            *(["--every-pair"] if self._is_preflight_target else []),
            *(f"--cell={path}" for path in self.cell_targets),
            *self._request.matrix.config.arguments.words(),
        ]

    @property
    def publish_options(self) -> list[str]:
        families = self._request.matrix.families
        rates = {family.name: family.model_rate for family in families if family.model_rate}
        return [
            f"--results={self._store.root}",
            f"--model-rates={json.dumps(rates)}",
            *(["--before-gate"] if self._is_gate_target else []),
        ]

    def log(self, job: str) -> str:
        return str(self.folder.path / f"{job}.log")

    def cells_due(self, checkpoints: Any, target: str | None = None) -> list[str]:
        """The cells that need a job: all of the request, or the one that a target names."""
        if self._workflow.execution_settings is None or self._workflow.dryrun:
            due = self._cells_missing_now
        else:
            checkpoints.validate.get()
            due = self._cells_planned
        wanted = Cell.from_path(Path(target)) if target else None
        return [str(self._store.path(cell)) for cell in due if wanted in (None, cell)]

    def priority(self, wildcards: Any) -> int:
        cell = Cell.from_path(Path(PATH_TEMPLATE.format(**wildcards)))
        return len(self._position) - self._position.get(cell, 0) if cell else 0

    def on_start(self) -> None:
        self._has_started = True
        if self._workflow.local_exec:
            # With a rate limit, each job leaves a timer that wakes the scheduler every second for
            # the rest of the run. After a hundred cells, that takes 5% of two cores.
            self._workflow.scheduler.job_rate_limiter = None
        if self._request.cells:
            lock = file_lock(self._store.root / "logs" / "run.lock", "another run in this folder")
            with exit_on_error():
                self._locks.enter_context(lock)

    def on_success(self) -> None:
        for cell in self._request.named:
            print(self._store.path(cell))

    def on_error(self) -> None:
        """Publish the cells that did finish, and list the ones that did not."""
        if not self.folder.plan_file.exists():
            return
        failures = [
            f"  {self._store.path(cell)}\n    {reason}\n    log: {self._store.log_path(cell)}"
            for cell in self._cells_planned
            if not self._store.has(cell) and (reason := self._store.last_failure(cell))
        ]
        if not failures:
            return
        if self.seeds_files:
            options = [f"--run={self.folder.path}", f"--log={self.log('add_seeds')}"]
            subprocess.run([*self.job, "add_seeds", *options])
        if self._with_matrix:
            replot = ["replot", *self.publish_options, f"--log={self.log('replot')}"]
            subprocess.run([*self.job, *replot])
        if self._is_gate_target:
            subprocess.run([*self.job, "gate", f"--log={self.log('gate')}", *self.request_options])
        print(f"\n{len(failures)} cell(s) failed:", *failures, sep="\n", file=sys.stderr)
        print("The same command tries them again, and keeps the rest.", file=sys.stderr)

    @functools.cached_property
    def _cells_missing_now(self) -> list[Cell]:
        return [cell for cell in self._request.cells if not self._store.has(cell)]

    @functools.cached_property
    def _cells_planned(self) -> list[Cell]:
        return self.folder.read_plan()

    def _is_derived(self, path: str) -> bool:
        if not re.search(r"[/.]", path):
            raise BadInput(f"unknown target '{path}'. {suggest(path, _RULES)}")
        derived = {Path(known).resolve() for known in (self.report, *self.tables)}
        return Path(path).resolve() in derived

    def _is_worth_showing(self, record: logging.LogRecord) -> bool:
        """Jobs report their own progress and failures, so Snakemake's account is left out."""
        event = str(getattr(record, "event", "") or "")
        if event in ("workflow_started", "run_info", "resources_info", "job_error"):
            return False
        if not self._has_started:
            return not str(record.msg).startswith(_CHATTER)
        is_echo = any(phrase in str(record.msg) for phrase in _ECHOES_OF_A_FAILURE)
        return record.levelno >= logging.ERROR and not is_echo


def _withdraw_verdict(store: Store) -> None:
    """An earlier pass must not outlive a run that stops early."""
    pending = Check("cellbench", "run", "unconfirmed", "the run ended before its verdict")
    write_verdict(Verdict([pending]), store.verdict_path)


def _config_arguments(settings: Any) -> ConfigArguments:
    def text(value: object) -> str:
        if value is None:
            return ""
        if isinstance(value, str):
            return value
        # Snakemake reads every nested scalar as text, null included.
        return json.dumps(value, ensure_ascii=False).replace('"null"', "null")

    overrides = tuple(f"{key}={text(value)}" for key, value in settings.config.items())
    return ConfigArguments(tuple(settings.configfiles), overrides)
