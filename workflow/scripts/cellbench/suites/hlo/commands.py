"""`cellbench registry` and `cellbench baseline`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cellbench.config.arguments import add_config_options, config_arguments
from cellbench.config.settings import match_name
from cellbench.core.errors import BadInput, say
from cellbench.core.metrics import describe_precisely
from cellbench.core.record import Record, like_the_newest
from cellbench.plan.request import load_matrix
from cellbench.plan.suites import AddCommand
from cellbench.storage.mirror import pull, results_argument
from cellbench.storage.record_file import DamagedRecord
from cellbench.storage.store import Store
from cellbench.suites.hlo import baselines
from cellbench.suites.hlo.benchmark import Benchmark, select
from cellbench.suites.hlo.family import HloFamily
from cellbench.suites.hlo.schema import WORKFLOWS


def add_commands(add: AddCommand) -> None:
    command = add(registry, "config/hlo/registry.yml --workflow presubmit")
    command.add_argument("file", type=Path, metavar="FILE", help="in text-proto or YAML")
    filters: dict[str, Any] = {"action": "append", "default": []}
    command.add_argument("--workflow", type=str.lower, choices=WORKFLOWS, **filters)
    command.add_argument("--name", help="a benchmark's name or config_id", **filters)
    command.add_argument("--label", help="only benchmarks with one of these labels", **filters)
    command.add_argument(
        "--baseline",
        type=Path,
        metavar="PATH",
        help="name what this file or folder lacks, and its stray keys",
    )
    command.add_argument(
        "--github-matrix", action="store_true", help="print a GitHub Actions matrix"
    )
    command = add(baseline, "--write --configfile config/hlo.yaml --config 'hlo={baseline: b.yml}'")
    command.add_argument(
        "results",
        nargs="*",
        type=results_argument,
        metavar="RESULTS",
        help="folders; by default the config's",
    )
    command.add_argument(
        "--write", action="store_true", help="update hlo.baseline, keeping its comments"
    )
    add_config_options(command)


def registry(options: argparse.Namespace) -> None:
    """Check a registry of XLA programs, and print its config_ids, one a line."""
    from cellbench.suites.hlo.registry import read_registry  # late: its parser is slow to load

    every = read_registry(options.file, Path())
    known = [*dict.fromkeys(one.name for one in every), *(one.config_id for one in every)]
    names = [match_name(name, known, "benchmark", "--name") for name in options.name]
    chosen = select(every, options.workflow, names, options.label)
    found = baselines.read_baselines(options.baseline)
    if options.github_matrix:
        print(json.dumps({"include": list(map(_matrix_entry, chosen))}))
    else:
        print("".join(f"{one.config_id}\n" for one in chosen), end="", flush=True)
    for one in chosen if options.baseline else ():
        own = found.entries.get(one.config_id, {})
        if lacking := [metric for metric in one.metrics if metric not in own]:
            say(f"No baseline: {one.config_id} ({', '.join(lacking)})")
    for key, why in baselines.stray_keys(found, [one.config_id for one in every]).items():
        say(f"Stray key {key}: {why}")


def _matrix_entry(benchmark: Benchmark) -> dict[str, object]:
    return {
        "config_id": benchmark.config_id,
        "name": benchmark.name,
        "workflow": benchmark.workflow,
        "hardware_category": benchmark.category,
        "device": benchmark.device_kind,
        "num_hosts": benchmark.hosts,
        "num_devices_per_host": benchmark.devices,
    }


def baseline(options: argparse.Namespace) -> None:
    """Propose XLA baselines from stored runs, and say which benchmarks are steady."""
    from cellbench.suites.hlo.baseline_edit import Entries, update_file
    from cellbench.suites.hlo.proposal import propose  # late: SciPy is slow to load

    matrix, folders, writes = load_matrix(config_arguments(options)), options.results, options.write
    families = [family for family in matrix.families if isinstance(family, HloFamily)]
    family = families[0] if families else matrix.family("hlo")
    assert isinstance(family, HloFamily)
    path = family.settings.baseline
    if len(families) > 1 or len(family.implementations) > 1:
        raise BadInput("a baseline is of one implementation and one setup. List only one in hlo.")
    if writes and path is None:
        raise BadInput("--write needs a file or folder. Add --config 'hlo={baseline: FILE}'.")
    present = baselines.read_baselines(path, may_be_absent=True)
    if not folders:
        pull(matrix.store)
    stores = list(map(Store, dict.fromkeys(f.resolve() for f in folders))) or [matrix.store]
    stored = _stored_records(stores, family)
    changes: dict[Path, Entries] = {}
    for config_id, records in stored.items():
        benchmark, own = family.benchmarks[config_id], present.entries.get(config_id, {})
        metrics = dict.fromkeys([*benchmark.metrics, *own])
        proposals = {metric: propose(records, metric, own.get(metric)) for metric in metrics}
        is_steady = all(proposal.is_steady for proposal in proposals.values())
        mark = " (from diagnostic cells)" if any(record.reasons for record in records) else ""
        print(f"{config_id}: {'' if is_steady else 'not '}steady enough for presubmit{mark}")
        for metric, proposal in proposals.items():
            unit = baselines.unit_of(metric)
            was = f" (was {describe_precisely(own[metric].value, unit)})" if metric in own else ""
            figure = proposal.baseline and describe_precisely(proposal.baseline.value, unit)
            print(f"  {metric}: {figure or 'none'}{was}; {proposal.detail}")
            if path and proposal.baseline:
                file = present.files.get(config_id) or baselines.baseline_file(
                    path, benchmark.workflow
                )
                changes.setdefault(file, {}).setdefault(config_id, {})[metric] = proposal.baseline
    if not writes:
        print("Nothing was changed. Add --write to put these in hlo.baseline.")
        return
    for file, entries in changes.items():
        update_file(file, entries)
        print(f"Wrote the baselines of {len(entries)} benchmark(s) to {file}")


def _stored_records(stores: Sequence[Store], family: HloFamily) -> dict[str, list[Record]]:
    """For each selected benchmark, the cells that have the spec of its newest."""
    wanted = {(family.implementations[0], recipe) for recipe in family.recipes}
    needs_valid = family.config.shared.accept == "valid"
    by_recipe: dict[str, dict[str, Record]] = {recipe: {} for recipe in family.recipes}
    for store in stores:
        if not store.cells(family.name):
            raise BadInput(
                f"{store.root} holds no {family.name} cell. Measure first, or check the path."
            )
        for cell in (cell for cell in store.cells(family.name) if cell.row in wanted):
            try:
                record = store.read(cell)
            except DamagedRecord as error:
                raise BadInput(
                    f"{store.path(cell)}: {error}. Set it aside with cellbench retire."
                ) from None
            if not (needs_valid and record.reasons):
                by_recipe[cell.recipe][record.provenance["time"]] = record  # a copy counts once
    found = {}
    for recipe, by_time in by_recipe.items():
        if by_time:
            found[recipe] = like_the_newest(by_time.values())
            if left_out := len(by_time) - len(found[recipe]):
                say(f"{recipe}: {left_out} cell(s) of other code, work or hardware are left out.")
    if not found:
        raise BadInput("no usable cell is of a selected benchmark. Check hlo.workflow and accept.")
    return found
