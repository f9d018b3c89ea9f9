"""The jobs of a run, called in this process. Only the measuring processes are started."""

import json
import textwrap
from dataclasses import dataclass
from pathlib import Path

from cellbench.analysis.results import load_family
from cellbench.config.arguments import ConfigArguments
from cellbench.jobs.measure import measure as measure_job
from cellbench.jobs.preflight import preflight
from cellbench.jobs.publish import publish_page, publish_paper, publish_tables
from cellbench.jobs.validate import write_races, write_tasks
from cellbench.measure.conversation import Limits
from cellbench.measure.launch import measuring
from cellbench.measure.parents import Entrant
from cellbench.measure.race import race
from cellbench.measure.row import Unfit
from cellbench.plan.inspection import Inspection
from cellbench.plan.races import measuring_jobs
from cellbench.plan.request import Request, load_matrix
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.lock import machine_lock
from cellbench.storage.store import unique_stamp

QUICK = {"seeds": [1], "warmup_seconds": 0, "seconds": 0, "recipes": {"one": "bench.py:build"}}


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(textwrap.dedent(text))


def configure(custom=(), **shared):
    """Without `compare`, the plain cells of `custom`."""
    config = {"device": "cpu", "busy_limit": 1, "custom": {**QUICK, **dict(custom)}, **shared}
    write("my.yaml", json.dumps({"families": [] if "compare" in shared else ["custom"], **config}))


def configure_pair(old, new=None, custom=(), turn_seconds=0.05, **shared):
    sides = {"old": {"backend": "python", **old}, "new": {"backend": "python", **(new or {})}}
    entry = {"family": "custom", "baseline": "old", "candidate": "new"}
    compare = [{**entry, "turn_seconds": turn_seconds}]
    configure(custom, implementations=sides, compare=compare, **shared)


def request():
    return Request.of(load_matrix(ConfigArguments((Path("my.yaml"),))), [], with_matrix=True)


def stale():
    return list(Inspection(request()).stale.values())


@dataclass
class Measured:
    records: list
    failures: list
    checks: list

    @property
    def record(self):
        assert not self.failures
        return self.records[0]

    def check(self, name):
        return next(check for check in self.checks if check.name == name)


def measure():
    asked = request()
    store = asked.matrix.store
    run = RunFolder(store.root / "logs" / "runs" / unique_stamp())
    inspection = write_tasks(asked, run, {})
    with machine_lock(exclusive=False) as lock:
        preflight(inspection, lock, is_target=False)
    jobs = measuring_jobs(asked.matrix, [cell for cell in asked.cells if not store.has(cell)])
    write_races(inspection, run, jobs)
    for first in jobs:
        measure_job(run, first)
    return Measured(
        [store.read(cell) for cell in asked.cells if store.has(cell)],
        [store.last_failure(cell) for cell in asked.cells if not store.has(cell)],
        load_family(store, asked.cells[0].family).comparisons,
    )


def observe(program, assignment, timeout_seconds=60):
    """A race of one."""
    with measuring() as parents, Path("log").open("wb") as log:
        [seen] = race([Entrant("", program, assignment, log, Limits(timeout_seconds))], parents)
    if isinstance(seen, Unfit):
        raise seen.fault
    return seen


def publish(store, history=None, paper=None):
    analyses = publish_tables(store, {})
    if paper:
        publish_paper(analyses, paper, store.root / "paper")
    publish_page(analyses, store, history)
