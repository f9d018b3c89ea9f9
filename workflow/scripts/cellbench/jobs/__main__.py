"""The commands that rules call. Private: users run `snakemake` and `cellbench`.

Each imports only what it needs, since the measure job starts once for every cell.
"""

import argparse
import json
import os
from contextlib import nullcontext
from pathlib import Path

from cellbench.core.arguments import add_config_options, config_arguments
from cellbench.core.cell import Cell
from cellbench.core.errors import exit_on_error
from cellbench.core.lock import machine_lock
from cellbench.core.store import Store
from cellbench.jobs.run_folder import RunFolder
from cellbench.jobs.transcript import copy_output_to
from cellbench.meters.clock_lock import restore_abandoned_clocks

_MEASURING = ("measure", "search", "add_seeds")
_ON_A_REQUEST = ("prepare", "build", "validate", "plan_shares", "preflight", "gate")
_ON_RESULTS = ("compare", "plot", "replot")


def _measure(options: argparse.Namespace) -> None:
    from cellbench.jobs.measure import measure
    from cellbench.jobs.search import search_capacity

    if options.job == "add_seeds":
        from cellbench.jobs.seeds import add_seeds

        add_seeds(RunFolder(options.run))
        return
    cell = Cell.from_path(options.cell)
    assert cell
    (measure if options.job == "measure" else search_capacity)(RunFolder(options.run), cell)


def _work_on_request(options: argparse.Namespace, lock_descriptor: int) -> None:
    from cellbench.jobs import preflight, prepare, validate
    from cellbench.jobs.request import Request, load_matrix

    matrix = load_matrix(config_arguments(options))
    request = Request.of(matrix, options.cell, with_matrix=options.with_matrix)
    request = request.narrowed(options.share)
    run = RunFolder(options.run)
    if options.job == "preflight":
        preflight.preflight(request, run, lock_descriptor, is_target=options.every_pair)
    elif options.job == "plan_shares":
        from cellbench.jobs.shares import plan_shares

        plan_shares(request, run, options.target, options.with_matrix)
    elif options.job == "gate":
        from cellbench.jobs.gate import gate

        gate(request)
    else:
        jobs = {"prepare": prepare.prepare, "build": prepare.build, "validate": validate.validate}
        jobs[options.job](request, run)


def _work_on_results(options: argparse.Namespace, _: int) -> None:
    from cellbench.jobs.publish import publish

    paper = None
    if options.paper:
        from cellbench.core.paper import PaperSettings

        paper = PaperSettings.model_validate_json(options.paper)
    store, job = Store(options.results, options.address), options.job
    publish(
        store,
        options.model_rates,
        tables=job != "plot",
        page=job != "compare",
        history=options.history,
        paper=paper,
    )


def _note_environment(options: argparse.Namespace, _: int) -> None:
    from cellbench.core.environments import note_prefix

    note_prefix(options.output.stem, os.environ.get("CONDA_PREFIX", ""))
    options.output.touch()


def main() -> None:
    parser = argparse.ArgumentParser(prog="run_job.py")
    jobs = parser.add_subparsers(dest="job", required=True)
    for name in _MEASURING:
        job = jobs.add_parser(name)
        job.add_argument("--run", type=Path, required=True)
        job.add_argument("--cell", type=Path, required=name != "add_seeds")
        job.add_argument("--log", type=Path)
    for name in (*_ON_A_REQUEST, *_ON_RESULTS):
        job = jobs.add_parser(name)
        job.add_argument("--log", type=Path, required=True)
        if name in _ON_A_REQUEST:
            job.add_argument("--run", type=Path, required=True)
            job.add_argument("--cell", type=Path, action="append", default=[])
            job.add_argument("--with-matrix", action="store_true")
            job.add_argument("--every-pair", action="store_true")
            job.add_argument("--share")
            job.add_argument("--target", action="append", default=[])
            add_config_options(job)
            job.set_defaults(work=_work_on_request)
        else:
            job.add_argument("--results", type=Path, required=True)
            job.add_argument("--address")
            job.add_argument("--model-rates", type=json.loads, default={})
            job.add_argument("--history", type=Path)
            job.add_argument("--paper")
            job.set_defaults(work=_work_on_results)
    job = jobs.add_parser("environment")
    job.add_argument("--output", type=Path, required=True)
    job.add_argument("--log", type=Path, required=True)
    job.set_defaults(work=_note_environment)
    jobs.add_parser("share").add_argument("file", type=Path)
    options = parser.parse_args()
    with exit_on_error():
        restore_abandoned_clocks()
        if options.job == "share":
            from cellbench.jobs.shares import run_share

            run_share(options.file)
            return
        if options.job in _MEASURING:
            with copy_output_to(options.log) if options.log else nullcontext():
                _measure(options)
            return
        with copy_output_to(options.log), exit_on_error(), machine_lock(exclusive=False) as lock:
            options.work(options, lock)


main()
