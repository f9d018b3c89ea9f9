"""`cellbench registry`, and the flags of `cellbench baseline`."""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cellbench.config.arguments import add_config_options
from cellbench.config.settings import match_name
from cellbench.core.errors import say
from cellbench.plan.suites import AddCommand
from cellbench.storage.mirror import results_argument
from cellbench.suites.hlo import baselines
from cellbench.suites.hlo.baseline_command import baseline
from cellbench.suites.hlo.benchmark import Benchmark, select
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
        "--write", action="store_true", help="update hlo.baseline, or the registry that holds them"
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
    runnable = [one for one in chosen if not one.why_not_run]
    if options.github_matrix:
        print(json.dumps({"include": [_matrix_entry(one, options.workflow) for one in runnable]}))
    else:
        print("".join(f"{one.config_id}\n" for one in chosen), end="", flush=True)
    for one in (one for one in chosen if one.why_not_run):
        say(f"Not run: {one.config_id}: {one.why_not_run}.")
    for one in chosen if options.baseline else ():
        limits = one.limits_with(found.entries.get(one.config_id, {}))
        if lacking := [limit.name for limit in limits if not limit.baseline]:
            say(f"No baseline: {one.config_id} ({', '.join(lacking)})")
    for key, why in baselines.stray_keys(found, [one.config_id for one in every]).items():
        say(f"Stray key {key}: {why}")


def _matrix_entry(benchmark: Benchmark, workflows: Sequence[str]) -> dict[str, object]:
    return {
        "config_id": benchmark.config_id,
        "name": benchmark.name,
        "workflow": benchmark.workflow_among(workflows),
        "hardware_category": benchmark.category,
        "device": benchmark.device_kind,
        "num_hosts": benchmark.hosts,
        "num_devices_per_host": benchmark.devices,
    }
