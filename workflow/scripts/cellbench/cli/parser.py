"""The commands of `cellbench`, and their flags. Each is imported only when it is its turn."""

import argparse
import pkgutil
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cellbench import WORKFLOW_ROOT, __version__
from cellbench.cli.cells import check, launch, retire, status
from cellbench.config.arguments import add_config_options
from cellbench.config.layers import project_mark
from cellbench.config.settings import expand_home, read_share
from cellbench.core.errors import say
from cellbench.meters.clock_lock import restore_abandoned_clocks
from cellbench.plan.suites import describe_fault, registry
from cellbench.storage.mirror import results_argument

_Run = Callable[[argparse.Namespace], None]
_FOLDER: dict[str, Any] = {"type": results_argument, "metavar": "RESULTS"}
_ANYWHERE = "only the checks that need no GPU, data or backend"
_AFTER_INIT = "First run cellbench init DIR. In that folder, this help has the command."


def _share(text: str) -> float:
    try:
        return read_share(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _late(target: str, summary: str) -> _Run:
    """A function that takes the options by name."""

    def run(options: argparse.Namespace) -> None:
        pkgutil.resolve_name(f"{__package__}.{target}")(**vars(options))

    run.__name__, run.__doc__ = target.partition(":")[2], summary
    return run


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="cellbench",
        usage="cellbench COMMAND ...",
        epilog="For a command's flags and an example: cellbench COMMAND --help",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"cellbench {__version__}")
    commands = parser.add_subparsers(
        required=True, metavar="COMMAND", prog="cellbench", help=argparse.SUPPRESS
    )
    topics: dict[str, list[argparse.ArgumentParser]] = {}
    listed = topics["To set up a run, and look after it"] = []

    def add(run: _Run, example: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            run.__name__,
            description=run.__doc__,
            epilog=f"example: cellbench {run.__name__} {example}",
        )
        command.set_defaults(run=run)
        listed.append(command)
        return command

    summary = "Make a project folder, with presets and examples to measure."
    flag = add(_late("init:init", summary), "my-benchmarks").add_argument
    flag("folder", type=expand_home, metavar="DIR", help="none of its files is replaced")

    on_a_config = {run: add(run, "--configfile my.yaml") for run in (check, status, retire, launch)}
    for command in on_a_config.values():
        add_config_options(command)
    for run in (check, status, retire):
        on_a_config[run].add_argument("--anywhere", action="store_true", help=_ANYWHERE)
    on_a_config[status].add_argument("--json", action="store_true", help="print the lists as JSON")
    flag = on_a_config[retire].add_argument
    flag("cells", nargs="*", type=Path, metavar="CELL", help="stale or not")
    flag = on_a_config[launch].add_argument
    flag("--dry-run", action="store_true", help="print what would be made")
    flag("--retry", action="store_true", help="even after a failed bootstrap, or over unsent cells")

    listed = topics["To read results"] = []
    summary = "Describe a cell, or a folder of results, in words."
    flag = add(_late("show:show", summary), "results").add_argument
    flag("written", type=results_argument, metavar="PATH", help="a cell's file, or a folder")

    summary = "Print a stored verdict. Exit with 0 for a pass, 1 for a fail and 3 for unconfirmed."
    flag = add(_late("gate:gate", summary), "results").add_argument
    flag("path", help="a results folder", **_FOLDER)

    summary = "Judge two stored cells, or two results folders: the first is the baseline."
    flag = add(_late("stored:compare", summary), "results-main results").add_argument
    flag("before", type=results_argument, metavar="A", help="the baseline")
    flag("after", type=results_argument, metavar="B", help="the candidate")
    flag("--tolerance", type=_share, default=0.05, help="0.05 unless given")
    flag("--output", type=Path, metavar="FILE.json", help="write the verdict, also as .xml and .md")

    summary = "Add a results folder to a Parquet history, and find where its levels shifted."
    flag = add(_late("stored:history", summary), "history.parquet --add results").add_argument
    flag("file", type=Path, metavar="FILE", help="the history")
    flag("--add", dest="added", help="a folder to add as a run", **_FOLDER)
    flag("--label", help="the run's name; by default its commit")
    flag("--plots", type=Path, metavar="FOLDER", help="draw the trends here")

    summary = "Print a results folder for github-action-benchmark or Bencher."
    flag = add(_late("stored:export", summary), "results --format bencher").add_argument
    flag("folder", help="a results folder", **_FOLDER)
    formats = ("github-smaller", "github-bigger", "bencher")
    flag("--format", dest="form", required=True, choices=formats, help="by its reader")

    for name, suite in registry().suites.items():
        listed = topics.setdefault(suite.topic or f"For {name}", [])
        try:
            if suite.add_commands:
                suite.add_commands(add)
        except Exception as error:
            say(f"Warning: {describe_fault(name, error)}.")
    parser.description = _describe(topics)
    return parser


def _describe(topics: dict[str, list[argparse.ArgumentParser]]) -> str:
    """What takes a config is of use only where `snakemake` runs: in a clone, or a project."""
    has_workflow = project_mark().is_file() or WORKFLOW_ROOT.samefile(".")
    usages = {suite.topic: suite.usage for suite in registry().suites.values() if suite.usage}
    parts = []
    for topic in sorted(topics, key=lambda topic: not topic.endswith("?")):
        lines = []
        if topic in usages:
            lines.append(f"  {usages[topic]}" if has_workflow else f"  {_AFTER_INIT}")
        for command in topics[topic]:
            if has_workflow or command.get_default("configfile") is None:
                text = f"  {command.prog.split()[-1]:<9} {command.description or ''}"
                lines.append(textwrap.fill(text, 80, subsequent_indent=" " * 12))
        parts += ["\n".join([topic, *lines])] if lines else []
    return "\n\n".join(parts)


def run_command() -> None:
    options = build_parser().parse_args()
    restore_abandoned_clocks()
    vars(options).pop("run")(options)
