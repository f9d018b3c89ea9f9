"""What the Snakefile and the rules ask. With command_line.py, it alone knows Snakemake's insides.

Snakemake deletes, restores and touches the outputs of its jobs, and even `update()` can lose
one: after a failure it copies back a backup that a full disk has cut short. So a stored cell is
never the output of a job. `validate` is a checkpoint that lists the missing cells, only those
get a job, and a path on the command line names a rule that has no output.
"""

import atexit
import functools
import gc
import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from snakemake.logging import logger

from cellbench import PACKAGE_ROOT
from cellbench.core.cell import PATH_TEMPLATE, Cell
from cellbench.core.errors import BadInput, exit_on_error, suggest
from cellbench.core.lock import file_lock
from cellbench.core.mirror import push
from cellbench.core.store import unique_stamp
from cellbench.jobs.command_line import (
    INNER_RULES,
    RULES,
    WHOLE_MATRIX_RULES,
    check_config_files,
    command_line,
    config_arguments,
    refuse_touch,
    uses_cluster,
)
from cellbench.jobs.log_filter import QuietScheduler
from cellbench.jobs.request import Request, load_matrix
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.shares import SHARE_VARIABLE, Share, gpus_needed, report_unfinished
from cellbench.report.verdict import withdraw_verdict

__all__ = ["Run", "check_config_files"]  # a user's copy of the profile takes the check from here

TABLES = (
    "cells.csv",
    "summary.csv",
    "summary.parquet",
    "coverage.csv",
    "pairwise.csv",
    "gates.json",
)


class Run:
    def __init__(self, workflow: Any) -> None:
        atexit.register(gc.freeze)  # or Snakemake's exit would search all its imports for garbage
        self._workflow = workflow
        self._locks = ExitStack()
        options = command_line()
        share_file = os.environ.pop(SHARE_VARIABLE, None)
        self._share = share = Share.read(Path(share_file)) if share_file else None
        self.is_on_cluster = not share and uses_cluster()
        targets = share.targets if share else list(map(str, options.targets or ["all"]))
        self._targets = targets
        paths = [*targets, *(options.forcerun or ()), *(options.until or ())]
        self._paths = [path for path in dict.fromkeys(paths) if path not in (*RULES, *INNER_RULES)]
        self._is_preflight_target = "preflight" in targets
        self._is_gate_target = "gate" in targets
        with exit_on_error():
            refuse_touch()
            matrix = load_matrix(share.arguments if share else config_arguments(workflow))
            if self.is_on_cluster and matrix.config.shared.device == "auto":
                raise BadInput(
                    f"{matrix.config.layers.locate(('device',))}: auto would ask this host, and "
                    "not a node. Add --config device=cuda, or device=cpu."
                )
            self._store = store = matrix.store
            if self._is_gate_target and not (options.dryrun or share):
                withdraw_verdict(store)
                push(store)
            self.report = str(store.root / "report.html")
            self.tables = [
                str(store.root / f.name / t) for f in matrix.involved_families for t in TABLES
            ]
            self.derived_targets = [path for path in self._paths if self._is_derived(path)]
            self.cell_targets = [path for path in self._paths if path not in self.derived_targets]
            self._with_matrix = bool(self.derived_targets or {*targets} & {*WHOLE_MATRIX_RULES})
            cell_paths = list(map(Path, self.cell_targets))
            if share:
                cell_paths, self._with_matrix = list(map(Path, share.paths)), share.with_matrix
                self.cell_targets, self.derived_targets = [], []
            self._cell_paths = cell_paths
            request = Request.of(matrix, cell_paths, with_matrix=self._with_matrix)
            self._request = request.narrowed(share.name if share else None)
            environments = [] if share else request.conda_environments()
        self._position = {cell: at for at, cell in enumerate(self._request.cells)}
        self.folder = RunFolder(store.root / "logs" / "runs" / unique_stamp())
        self.limit_pattern = str(self.folder.limit_file("{first}"))
        self.limit_files = [self.folder.limit_file(c.path) for c in self._request.first_attempts]
        self.seeds_files = (
            [self.folder.seeds_file] if self._is_gate_target and self._request.plans else []
        )
        if self.is_on_cluster:  # those jobs run on the nodes
            self.limit_files, self.seeds_files = [], []
        self.environment_pattern = str(self.folder.environment_file("{name}"))
        self.environment_files = list(map(self.folder.environment_file, environments))
        has_sources = bool(environments) or any(
            (entry.source and entry.is_external) or entry.conda
            for entry in matrix.config.implementations.values()
        )
        self.build_files = [self.folder.build_file] if has_sources else []
        needs_preflight = request.needing_preflight([*self._request.cells, *self._request.leaders])
        # What the last job before the measurements writes.
        self.checks_file = self.folder.preflight_file if needs_preflight else self.folder.plan_file
        self.cell_pattern = str(store.root / PATH_TEMPLATE)
        self.cell_log_pattern = str((store.root / "logs" / PATH_TEMPLATE).with_suffix(".log"))
        self._log_filter = QuietScheduler()
        if not (options.verbose or options.printshellcmds or options.dryrun):
            logger.addFilter(self._log_filter)

    @property
    def job(self) -> list[str]:
        """The start of every job's command."""
        # -P: no folder goes on the path, whose files could shadow the standard library's.
        return [sys.executable, "-P", str(PACKAGE_ROOT / "run_job.py")]

    @staticmethod
    def host_environment(wildcards: Any) -> None:
        """For a rule's `conda`: jobs run in Snakemake's own Python. Only backends get their own."""

    @property
    def target_options(self) -> list[str]:
        return [f"--target={target}" for target in self._targets]

    def gpus(self, wildcards: Any) -> int:
        """On the node, Snakemake asks again, and there it does not know the run's targets."""
        file = RunFolder(Path(wildcards.run)).share_file(wildcards.share)
        return (
            Share.read(file).gpus if file.exists() else gpus_needed(self._request, wildcards.share)
        )

    def measured(self, checkpoints: Any) -> list[str | Path]:
        """All that comes before the tables."""
        cells = self.cells_due(checkpoints)
        return [self.folder.plan_file, *cells, *self.limit_files, *self.seeds_files]

    def goal(self, checkpoints: Any) -> list[str | Path]:
        """A cluster job only measures."""
        return self.measured(checkpoints) if self._share else [self.folder.plan_file, self.report]

    @property
    def request_options(self) -> list[str]:
        return [
            f"--run={self.folder.path}",
            *(["--with-matrix"] if self._with_matrix else []),
            *(["--every-pair"] if self._is_preflight_target else []),
            *(f"--cell={path}" for path in self._cell_paths),
            *([f"--share={self._share.name}"] if self._share else []),
            *self._request.matrix.config.arguments.words(),
        ]

    @property
    def publish_options(self) -> list[str]:
        matrix = self._request.matrix
        history = matrix.config.shared.history
        return [
            f"--results={self._store.root}",
            *([f"--address={self._store.address}"] if self._store.address else []),
            f"--model-rates={json.dumps(matrix.model_rates)}",
            *([f"--history={history}"] if history else []),
        ]

    @property
    def paper_option(self) -> str:
        return f"--paper={self._request.matrix.config.paper.model_dump_json()}"

    def log(self, job: str) -> str:
        return str(self.folder.path / f"{job}.log")

    def cells_due(self, checkpoints: Any, target: str | None = None) -> list[str]:
        """The cells that need a job: all of the request, or the one that a target names."""
        wanted = Cell.from_path(Path(target)) if target else None
        if self.is_on_cluster:
            shares = self._request.shares().items()
            names = [name for name, cells in shares if not wanted or wanted in cells]
            return [str(self.folder.share_file(name).with_suffix(".done")) for name in names]
        if self._workflow.execution_settings is None or self._workflow.dryrun:
            due = self._cells_missing_now
        else:
            checkpoints.validate.get()
            due = self._cells_planned
        return [str(self._store.path(cell)) for cell in due if wanted in (None, cell)]

    def priority(self, wildcards: Any) -> int:
        cell = Cell.from_path(Path(PATH_TEMPLATE.format(**wildcards)))
        return len(self._position) - self._position.get(cell, 0) if cell else 0

    def on_start(self) -> None:
        self._log_filter.has_started = True
        if self._workflow.local_exec:
            # With a rate limit, each job leaves a timer that wakes the scheduler every second for
            # the rest of the run. After a hundred cells, that takes 5% of two cores.
            self._workflow.scheduler.job_rate_limiter = None
        if self._request.cells and not self._share:  # the submitting run holds it
            lock = file_lock(self._store.root / "logs" / "run.lock", "another run in this folder")
            with exit_on_error():
                self._locks.enter_context(lock)

    def on_success(self) -> None:
        if self._store.address and self._store.unsent() and not self._share:
            with exit_on_error():
                push(self._store)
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
        if self.is_on_cluster:
            report_unfinished(self._request, self.folder)
        if not failures:
            return
        if self.seeds_files:
            options = [f"--run={self.folder.path}", f"--log={self.log('add_seeds')}"]
            subprocess.run([*self.job, "add_seeds", *options])
        if self._with_matrix and not (self._share or self.is_on_cluster):
            job = "compare" if self._is_gate_target else "replot"  # a gate writes the page itself
            subprocess.run([*self.job, job, *self.publish_options, f"--log={self.log(job)}"])
        if self._is_gate_target and not (self._share or self.is_on_cluster):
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
            raise BadInput(f"unknown target '{path}'. {suggest(path, RULES)}")
        derived = {Path(known).resolve() for known in (self.report, *self.tables)}
        return Path(path).resolve() in derived
