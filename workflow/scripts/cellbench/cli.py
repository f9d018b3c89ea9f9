"""The `cellbench` command."""

import argparse
import atexit
import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cellbench import __version__
from cellbench.commands.cells import check, retire, status
from cellbench.core.arguments import add_config_options, config_arguments
from cellbench.core.bucket import check_address, is_bucket_address, local_copy
from cellbench.core.errors import Unconfirmed, exit_on_error
from cellbench.core.extras import need_extra
from cellbench.core.mirror import pull
from cellbench.core.settings import expand_home, read_share
from cellbench.core.store import Store
from cellbench.core.verdict import PASS, read_verdict
from cellbench.jobs.request import Request, load_matrix
from cellbench.meters.clock_lock import restore_abandoned_clocks
from cellbench.report.verdict import describe_verdict
from cellbench.suites.hlo.schema import WORKFLOWS


def init(options: argparse.Namespace) -> None:
    """Make a project folder, in which snakemake --cores 1 runs the main job."""
    from cellbench.commands import init

    init.init(expand_home(options.folder))


def launch(options: argparse.Namespace) -> None:
    """Run a matrix on one Google Cloud VM, into a gs:// store."""
    request = Request.of(load_matrix(config_arguments(options)), [], with_matrix=True)
    need_extra("cloud", "google.cloud.compute_v1", "cellbench launch")
    from cellbench.cloud import launch

    launch.launch(request, is_dry_run=options.dry_run, retries=options.retry)


def show(options: argparse.Namespace) -> None:
    """Describe a cell, or a folder of results, in words."""
    from cellbench.commands import show  # late: the other commands need no pandas

    show.show(options.path)


def gate(options: argparse.Namespace) -> None:
    """Print a stored verdict. Exit with 0 for a pass, 1 for a fail and 3 for unconfirmed."""
    path, store = options.results, Store(options.results)
    verdict = read_verdict(path if path.is_file() else store.verdict_path)
    can_be_checked = verdict.fingerprint and path.is_dir() and store.families()
    if verdict.result == PASS and can_be_checked and verdict.fingerprint != store.fingerprint():
        raise Unconfirmed(
            f"the cells in {path} have changed since they passed. "
            "Judge them again with: snakemake --cores 1 gate"
        )
    print(describe_verdict(verdict), flush=True)
    verdict.raise_unless_passed()


def registry(options: argparse.Namespace) -> None:
    """Check a registry of XLA programs, and print its config_ids, one a line."""
    from cellbench.commands.xla import list_registry

    filters = (options.workflow, options.name, options.label)
    list_registry(options.file, *filters, options.baseline, as_matrix=options.github_matrix)


def baseline(options: argparse.Namespace) -> None:
    """Propose XLA baselines from stored runs, and say which benchmarks are steady."""
    from cellbench.commands.xla import propose_baselines

    propose_baselines(load_matrix(config_arguments(options)), options.results, writes=options.write)


def compare(options: argparse.Namespace) -> None:
    """Judge two stored cells, or two results folders: the first is the baseline."""
    from cellbench.commands import stored

    stored.compare(options.baseline, options.candidate, options.tolerance, options.output)


def history(options: argparse.Namespace) -> None:
    """Add a results folder to a Parquet history, and find where its levels shifted."""
    from cellbench.commands import stored

    stored.history(options.file, options.add, options.label, options.plots)


def export(options: argparse.Namespace) -> None:
    """Print a results folder for github-action-benchmark or Bencher."""
    from cellbench.commands import stored

    stored.export(options.results, options.format)


def _share(text: str) -> float:
    try:
        return read_share(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _results(text: str) -> Path:
    """A path, or the fresh local copy of a gs:// store."""
    if not is_bucket_address(text):
        return expand_home(text)
    try:
        address = check_address(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None
    pull(Store(local_copy(address), address))
    return local_copy(address)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cellbench",
        description="Looks after a benchmark's cells. To measure them, run: snakemake --cores 1",
        epilog="example: cellbench status --configfile my.yaml",
    )
    parser.add_argument("--version", action="version", version=f"cellbench {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(run: Callable[[argparse.Namespace], None], example: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            run.__name__,
            help=run.__doc__,
            description=run.__doc__,
            epilog=f"example: cellbench {run.__name__} {example}",
        )
        command.set_defaults(run=run)
        return command

    command = add(init, "my-benchmarks")
    command.add_argument("folder", type=Path, metavar="DIR", help="none of its files is replaced")
    anywhere: dict[str, Any] = {
        "action": "store_true",
        "help": "only the checks that need no GPU, data or backend",
    }
    command = add(check, "--configfile config/rgb-l4.yaml")
    command.add_argument("--anywhere", **anywhere)
    add_config_options(command)
    command = add(status, "--json --config 'rgb={recipes: all}'")
    command.add_argument("--json", action="store_true", help="print the lists as JSON")
    command.add_argument("--anywhere", **anywhere)
    add_config_options(command)
    command = add(show, "results/rgb/pillow_cpu/Resize/seed137/batch32.json")
    command.add_argument("path", type=_results, metavar="PATH", help="a cell's file, or a folder")
    command = add(gate, "results")
    command.add_argument("results", type=_results, metavar="RESULTS", help="a results folder")
    command = add(retire, "--configfile my.yaml")
    command.add_argument("cells", nargs="*", type=Path, metavar="CELL", help="stale or not")
    command.add_argument("--anywhere", **anywhere)
    add_config_options(command)
    command = add(launch, "--dry-run --configfile config/rgb-l4.yaml cloud.yaml")
    command.add_argument("--dry-run", action="store_true", help="print what would be made")
    command.add_argument(
        "--retry", action="store_true", help="even after the same bootstrap failed"
    )
    add_config_options(command)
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
        type=_results,
        metavar="RESULTS",
        help="folders; by default the config's",
    )
    command.add_argument(
        "--write", action="store_true", help="update hlo.baseline, keeping its comments"
    )
    add_config_options(command)
    command = add(compare, "results-main results --tolerance 0.1")
    command.add_argument("baseline", type=_results, metavar="A")
    command.add_argument("candidate", type=_results, metavar="B")
    command.add_argument("--tolerance", type=_share, default=0.05, help="0.05 unless given")
    command.add_argument(
        "--output",
        type=Path,
        metavar="FILE.json",
        help="write the verdict here, and as .xml and .md",
    )
    command = add(history, "history.parquet --add results --plots trends")
    command.add_argument("file", type=Path, metavar="FILE", help="the history")
    command.add_argument("--add", type=_results, metavar="RESULTS", help="a folder to add as a run")
    command.add_argument("--label", help="the run's name; by default its commit")
    command.add_argument("--plots", type=Path, metavar="FOLDER", help="draw the trends here")
    command = add(export, "results --format bencher")
    command.add_argument("results", type=_results, metavar="RESULTS", help="a results folder")
    command.add_argument(
        "--format", required=True, choices=("github-smaller", "github-bigger", "bencher")
    )
    return parser


def main() -> None:
    atexit.register(gc.freeze)  # or the exit would search all the imports for garbage
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with exit_on_error():
        options = _parser().parse_args()
        restore_abandoned_clocks()
        options.run(options)
