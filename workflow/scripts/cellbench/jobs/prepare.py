"""The prepare and build jobs: they fill the cache."""

from dataclasses import asdict

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.errors import indented_list, say
from cellbench.jobs.request import Request
from cellbench.jobs.run_folder import RunFolder
from cellbench.meters.conda import ensure_environment


def prepare(request: Request, run: RunFolder) -> None:
    datasets = {}
    for family, cells in request.by_family().items():
        if not request.share:  # a node may have no network
            family.refresh()
        dataset = family.prepare()
        for cell in cells:
            family.dataset_of(cell, dataset)
        datasets[family.name] = {**asdict(dataset), "manifest": str(dataset.manifest)}
        say(f"{family.name}: {dataset.description}")
        if dataset.left_out:
            lines = [f"{name!r}: {why}" for name, why in dataset.left_out.items()]
            say(f"Left out for every implementation (all are listed in {run.data_file}):")
            say(indented_list(lines))
    replace_file(run.data_file, encode_json(datasets))


def build(request: Request, run: RunFolder) -> None:
    for family, cells in request.by_family().items():
        for implementation in dict.fromkeys(cell.implementation for cell in cells):
            ensure_environment(implementation, family.config.implementations.get(implementation))
            family.build(implementation)
    replace_file(run.build_file, b"")
