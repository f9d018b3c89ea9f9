"""Runs the workflow's jobs on CUDA in this process, which spares Snakemake's start."""

import json
from contextlib import suppress
from pathlib import Path

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import GateFailed
from cellbench.jobs.measure import measure
from cellbench.jobs.preflight import preflight
from cellbench.jobs.validate import write_tasks
from cellbench.plan.request import Request, load_matrix
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.findings import read_finding
from cellbench.storage.lock import machine_lock

RUN = RunFolder(Path("run"))


def request_of(family, settings, **shared):
    config = {"device": "cuda", "families": family, family: settings, **shared}
    words = tuple(f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in config.items())
    return Request.of(load_matrix(ConfigArguments((), words)), [], with_matrix=True)


def preflight_faults(request):
    assert request.cells
    store = request.matrix.store
    inspection = write_tasks(request, RUN, {})
    with machine_lock(exclusive=False) as lock, suppress(GateFailed):
        preflight(inspection, lock, is_target=True)
    findings = [read_finding(store, cell.family, cell.row) for cell in request.cells]
    return [fault for finding in filter(None, findings) for fault in finding.faults()]


def measured(request):
    """The record of its first cell."""
    assert preflight_faults(request) == []
    measure(RUN, request.cells[0])
    return request.matrix.store.read(request.cells[0])


def value_of(record, metric):
    reading = record.metrics[metric]
    assert reading["value"] is not None, reading
    return reading["value"]
