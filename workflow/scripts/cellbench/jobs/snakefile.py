"""What the Snakefile and the rules ask.

Snakemake deletes, restores and touches the outputs of its jobs. So every output is a marker in
the run's folder, never a cell. `validate` is a checkpoint that lists the missing cells, only those
get a job, and a path on the command line names a rule that has no output.
"""

import atexit
import functools
import gc
import os
import re
import signal
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from typing import Any

from cellbench import PACKAGE_ROOT
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, exit_on_error, suggest
from cellbench.identity.variables import keep_users_threads
from cellbench.jobs import adapter, cluster
from cellbench.jobs.early_checks import asks_for_a_verdict, before_snakefile, read_command_line
from cellbench.jobs.withdrawal import withdraw_earlier_verdict
from cellbench.plan import lifeline
from cellbench.plan.environments import environment_file
from cellbench.plan.invocation import PUBLISHING, TARGETS, Invocation
from cellbench.plan.races import measuring_jobs
from cellbench.plan.request import Request, load_matrix
from cellbench.plan.run_folder import Plan, RunFolder
from cellbench.plan.short_way import users_folder
from cellbench.report.verdict import withdraw_verdict
from cellbench.storage.lock import file_lock
from cellbench.storage.store import unique_stamp
from cellbench.storage.writable import why_unwritable

__all__ = ["Run", "before_snakefile"]  # the profile takes its function from here

_INNER_RULES = ("environment", "measure", "search", "add_seeds", "cluster_job", "finish")
_TABLES = (
    "cells.csv",
    "summary.csv",
    "summary.parquet",
    "coverage.csv",
    "pairwise.csv",
    "ranking.csv",
)


class Run:
    @exit_on_error()
    def __init__(self, workflow: Any) -> None:
        atexit.register(gc.freeze)  # or Snakemake's exit would search all its imports for garbage
        self._workflow, self._locks = workflow, ExitStack()
        lifeline.end_on_sigterm()
        lifeline.follow()
        self._asked = asked = read_command_line()
        paths = [w for w in [*asked.targets, *asked.until] if w not in (*TARGETS, *_INNER_RULES)]
        self.other_targets = ["preflight", *dict.fromkeys(paths)]
        keep_users_threads()
        with chdir(users_folder()):
            if on_node := cluster.invocation_on_node():
                self._invocation, self._request = on_node, on_node.request()
            else:
                self._invocation, self._request = self._load()
        self.is_on_cluster = self._invocation.is_on_cluster
        self._store = self._request.matrix.store
        self._run = RunFolder(self._store.root / "logs" / "runs" / unique_stamp())
        self.cell_log_pattern = str(self._store.root / "logs" / "{cell}.log")
        self._jobs: dict[str, list[Cell]] = {}  # the cells of each measuring job
        self.environments = []
        if self._invocation.needs("build", "validate", "preflight") and not on_node:
            names = self._request.conda_environments()
            self.environments = [self.marker(f"environments/{name}") for name in names]
        entries = self._request.matrix.config.implementations.values()
        builds = self.environments or any(e.conda or (e.source and e.is_external) for e in entries)
        self.before_build = [*self.environments]
        if any(family.always_builds for family in self._request.by_family()):
            builds = True
            self.before_build.append(self.marker("prepare"))  # which fetches what they build from
        self.prepared = [self.marker("prepare"), *([self.marker("build")] if builds else [])]
        self.goal = self.marker(self._invocation.last_step)
        adapter.hide_scheduler(keeps_jobs=asked.is_verbose or asked.is_dry_run)
        if not (asked.has_hooks or asked.is_dry_run or asked.is_remote):
            self.on_start()

    def marker(self, job: str) -> str:
        return str(self._run.marker(job))

    def markers_of_targets(self, *jobs: str) -> list[str]:
        return [self.marker(job) for job in jobs if self._invocation.asks_for(job)]

    def environment_file(self, wildcards: Any) -> str:
        return str(environment_file(wildcards.name))

    def log(self, job: str) -> str:
        return str(self._run.log(job))

    def job(self, wildcards: Any) -> list[str]:
        """The start of every job's command.

        Rules get their params from functions, or Snakemake would take a path's {v1} for a wildcard.
        """
        run = getattr(wildcards, "run", self._run.path)
        # -P: no folder goes on the path, whose files could shadow the standard library's.
        return [sys.executable, "-P", str(PACKAGE_ROOT / "run_job.py"), f"--run={run}"]

    def cell_file(self, wildcards: Any) -> str:
        return f"{self._store.root}/{wildcards.cell}.json"

    def cell_lines(self, wildcards: Any) -> str:
        cells = self._jobs.get(wildcards.cell, ())
        return "\n".join(f"rule measure, output: {self._store.path(cell)}" for cell in cells)

    def priority(self, wildcards: Any) -> int:
        return self._priorities.get(wildcards.cell, 0)

    def gpus(self, wildcards: Any) -> int:
        return cluster.gpus_needed(self._submitted(wildcards), wildcards.name)

    def nodes(self, wildcards: Any) -> int:
        return cluster.nodes_needed(self._submitted(wildcards), wildcards.name)

    def tasks(self, wildcards: Any) -> int | None:
        return nodes if (nodes := self.nodes(wildcards)) > 1 else None

    def launcher(self, wildcards: Any) -> str | None:
        """With one, Slurm's plug-in leaves it to the job to start its steps."""
        return "srun" if self.nodes(wildcards) > 1 else None

    def _submitted(self, wildcards: Any) -> Request:
        """On the node, Snakemake asks again, and there it does not know the run's targets."""
        if self._asked.is_remote:
            return RunFolder(Path(wildcards.run)).read_invocation().request()
        return self._request

    def cells_due(self, checkpoints: Any) -> list[str]:
        """The markers of the plan, and of the jobs that measure its cells."""
        with exit_on_error():
            runs_jobs = adapter.runs_jobs(self._workflow)
        if runs_jobs:
            checkpoints.validate.get()
        plan = self._plan if runs_jobs else self._forecast
        self._jobs = self._jobs or {_stem(first): cells for first, cells in plan.jobs.items()}
        jobs = [f"cells/{stem}" for stem in self._jobs]
        if self.is_on_cluster:
            names = cluster.jobs_to_submit(self._invocation, self._request, plan)
            jobs = [f"cluster_jobs/{name}" for name in names]
        return list(map(self.marker, ["validate", *jobs]))

    def measured(self, checkpoints: Any) -> list[str]:
        """On a cluster, the jobs that loop run on the nodes."""
        searches = self._request.first_attempts or self._request.explorers
        is_needed = searches and self._invocation.asks_for(*PUBLISHING) and not self.is_on_cluster
        return [*self.decided(checkpoints), *([self.marker("search")] if is_needed else [])]

    def decided(self, checkpoints: Any) -> list[str]:
        """A search may go on from a pair's outcome."""
        asks_for = self._invocation.asks_for
        adds = (self._request.plans and asks_for("gate")) or (
            self._request.contests and asks_for(*PUBLISHING)
        )
        is_needed = adds and not self.is_on_cluster
        return [*self.cells_due(checkpoints), *([self.marker("add_seeds")] if is_needed else [])]

    @exit_on_error()
    def on_start(self) -> None:
        stop_scheduling = signal.getsignal(signal.SIGTERM)
        lifeline.end_on_sigterm()  # it may have to wait for the lock
        if not self.is_on_cluster:
            adapter.lift_rate_limit(self._workflow)
        if self._request.cells and not self._invocation.cluster_job:  # the submitting run holds it
            lock = file_lock(self._store.root / "logs" / "run.lock", "another run in this folder")
            self._locks.enter_context(lock)
        self._run.write_invocation(self._invocation)
        self._end_jobs_with_the_run(stop_scheduling)

    def _end_jobs_with_the_run(self, stop_scheduling: object) -> None:
        """On SIGTERM Snakemake would wait for its jobs, one of which may add seeds for minutes."""
        if self.is_on_cluster:
            signal.signal(signal.SIGTERM, signal.default_int_handler)  # which cancels them
            return
        line = self._locks.enter_context(ExitStack())
        line.enter_context(lifeline.held(self._run.path / "lifeline"))

        def end() -> None:
            if callable(stop_scheduling):
                stop_scheduling(signal.SIGTERM, None)
            line.close()

        lifeline.call_on_sigterm(end)

    def name_unfinished_cluster_jobs(self) -> None:
        """A job that the cluster has ended leaves no marker, so no later job could say this."""
        if self.is_on_cluster and self._run.marker("validate").exists():
            cluster.name_unfinished(self._invocation, self._request, self._run)

    @functools.cached_property
    def _plan(self) -> Plan:
        return self._run.read_plan()

    @functools.cached_property
    def _forecast(self) -> Plan:
        return Plan(
            {}, measuring_jobs(self._request.matrix, self._invocation.to_measure(self._request))
        )

    @functools.cached_property
    def _priorities(self) -> dict[str, int]:
        return {_stem(cell): at for at, cell in enumerate(reversed(self._request.cells), 1)}

    def _load(self) -> tuple[Invocation, Request]:
        asked, arguments = self._asked, adapter.config_arguments(self._workflow)
        if is_judged := asks_for_a_verdict(asked):
            # Again, since another profile may have been used, or have set a config.
            withdraw_earlier_verdict(list(map(Path, arguments.files)), arguments.overrides)
        if asked.is_touch:
            raise BadInput(
                "--touch would pass off earlier files as current. Leave it out: "
                "stored cells are kept whatever their dates."
            )
        adapter.keep_profile_resources(self._workflow)
        matrix, is_on_cluster = load_matrix(arguments), arguments.uses_cluster
        if is_on_cluster and matrix.config.shared.device == "auto":
            raise BadInput(
                f"{matrix.config.layers.locate(('device',))}: auto would ask this host, and "
                "not a node. Add --config device=cuda, or device=cpu."
            )
        root, families = matrix.store.root, matrix.involved_families
        tables = [root / f.name / name for f in families for name in (*_TABLES, "gates.json")]
        derived = [root / "report.html", *tables]
        words = asked.until if {*asked.until} - {*_INNER_RULES} else asked.targets
        targets, paths = _sort_targets(words, derived)
        invocation = Invocation(matrix.config, matrix.device_kind, targets, paths, is_on_cluster)
        folders = {root / "logs" / "runs", *(file.parent for file in derived)}
        _need_writable(
            [] if asked.is_dry_run else sorted(folders),
            derived if invocation.asks_for(*PUBLISHING) else [],
        )
        if is_judged and not matrix.store.verdict_path.exists():  # CI looks for its files
            withdraw_verdict(matrix.store)
        return invocation, invocation.request(matrix)


def _stem(cell: Cell) -> str:
    return str(cell.path).removesuffix(".json")


def _sort_targets(words: list[str], derived: list[Path]) -> tuple[frozenset[str], list[Path]]:
    """Into names, and the paths of cells. The path of a table or of the page stands for `all`."""
    names, paths, known = set(), [], {file.resolve() for file in derived}
    for word in dict.fromkeys(words):
        if word in (*TARGETS, *_INNER_RULES):
            names.add(word)
        elif not re.search(r"[/.]", word):
            raise BadInput(f"unknown target '{word}'. {suggest(word, TARGETS)}")
        elif Path(word).resolve() in known:
            names.add("all")
        else:
            paths.append(Path(word))
    return frozenset(names), paths


def _need_writable(folders: list[Path], files: list[Path]) -> None:
    """Or Snakemake would stumble over it, with a traceback."""
    whys = [*map(why_unwritable, folders)]
    whys += [f"{f} is read-only" for f in files if f.exists() and not os.access(f, os.W_OK)]
    if why := next(filter(None, whys), None):
        raise BadInput(
            f"a run writes in its results folder, and {why}. Name another with "
            "--config results=FOLDER, or only read this one, with cellbench show or status."
        )
