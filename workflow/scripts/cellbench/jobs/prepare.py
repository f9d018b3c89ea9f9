"""Fills the cache with a request's data and builds."""

import os
from dataclasses import asdict

from cellbench.core.errors import indented_list, say
from cellbench.core.secrets import masked
from cellbench.jobs.step import step
from cellbench.plan.capabilities import Builds, BuildsTogether, Fetches
from cellbench.plan.conda import ensure_environment
from cellbench.plan.environments import note_prefix
from cellbench.plan.family import Dataset
from cellbench.plan.inspection import prepare_data
from cellbench.plan.invocation import PUBLISHING
from cellbench.plan.request import Request
from cellbench.plan.run_folder import RunFolder
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.lock import machine_lock


def prepare(run: RunFolder) -> None:
    with step(run, "prepare") as (_, request), machine_lock(exclusive=False):
        run.save("datasets", datasets := _prepare_families(request, run))
        run.save("excluded", {name: one.excluded for name, one in datasets.items() if one.excluded})


def note_environment(_: RunFolder, name: str) -> None:
    note_prefix(name, os.environ.get("CONDA_PREFIX", ""))


def _prepare_families(request: Request, run: RunFolder) -> dict[str, Dataset]:
    datasets: dict[str, Dataset] = {}
    listing = run.path / "data.json"
    for family, cells in request.by_family().items():
        with request.containing(family):
            if isinstance(family, Fetches) and not request.cluster_job:  # a node may be offline
                family.refresh()
            dataset = prepare_data(family, cells)
            is_new = all(dataset.manifest != other.manifest for other in datasets.values())
            if is_new or family.contest == family.name:
                say(f"{family.contest}: {dataset.description}")
            for name in dataset.excluded.keys() & {cell.implementation for cell in cells}:
                say(f"{family.name}: {name} is left out, as {dataset.excluded[name]}.")
            if dataset.left_out and is_new:
                say(f"Left out for every implementation (all are listed in {listing}):")
                say(indented_list([f"{name!r}: {why}" for name, why in dataset.left_out.items()]))
            datasets[family.name] = dataset
    content = {name: {**asdict(d), "manifest": str(d.manifest)} for name, d in datasets.items()}
    replace_file(listing, encode_json(masked(content)))
    return datasets


def build(run: RunFolder) -> None:
    with step(run, "build") as (asked, request):
        measures_here = asked.asks_for(*PUBLISHING) and not asked.is_on_cluster
        if slow := _build_families(request, defers=measures_here):
            from cellbench.jobs.first_answer import give_first_answer  # late: it loads pandas

            give_first_answer(request, slow, run)
            _build_families(request, defers=False)


def _build_families(request: Request, *, defers: bool) -> dict[str, list[str]]:
    """By family, the implementations that it has left for later."""
    slow = {}
    with machine_lock(exclusive=False):
        for family, cells in request.by_family().items():
            with request.containing(family):
                for name in (names := [*dict.fromkeys(cell.implementation for cell in cells)]):
                    ensure_environment(name, family.entries[name])
                    if isinstance(family, Builds):
                        family.build(name)
                if isinstance(family, BuildsTogether):
                    slow[family.name] = family.build_together(names, defers=defers)
    return {family: names for family, names in slow.items() if names}
