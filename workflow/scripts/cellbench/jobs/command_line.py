"""What Snakemake was asked. It tells a workflow only after the rules have been read."""

import argparse
import functools
import json
from pathlib import Path
from typing import Any

from snakemake.cli import get_argument_parser

from cellbench.core.arguments import ConfigArguments
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, exit_on_error
from cellbench.core.layers import read_config_file

WHOLE_MATRIX_RULES = ("all", "prepare", "build", "validate", "preflight", "compare", "plot", "gate")
RULES = (*WHOLE_MATRIX_RULES, "replot")
INNER_RULES = ("measure", "search", "add_seeds", "share", "environment")


@functools.cache
def command_line() -> argparse.Namespace:
    options: argparse.Namespace = get_argument_parser().parse_known_args()[0]
    return options


def check_config_files() -> None:
    """Called by the default profile, before Snakemake reads these files with no limits."""
    with exit_on_error():
        for path in command_line().configfile or ():
            if not Path(path).exists() and (str(path) in RULES or Cell.from_path(Path(path))):
                raise BadInput(f"--configfile took '{path}' for a file. Put targets before it.")
            read_config_file(Path(path))


def refuse_touch() -> None:
    if command_line().touch or command_line().executor == "touch":
        raise BadInput(
            "--touch would pass off earlier files as current. Leave it out: "
            "stored cells are kept whatever their dates."
        )


def uses_cluster() -> bool:
    """Also in the Snakemake that a cluster job starts for one rule."""
    options = command_line()
    if options.target_jobs:
        return True
    if profiles := [name for name in options.profile or () if name != "none"]:
        options = get_argument_parser(profiles=profiles).parse_known_args()[0]
    return options.executor not in (None, "local", "dryrun", "touch")


def config_arguments(workflow: Any) -> ConfigArguments:
    def text(value: object) -> str:
        if value is None:
            return ""
        if isinstance(value, str):
            return value
        # Snakemake reads every nested scalar as text, null included.
        return json.dumps(value, ensure_ascii=False).replace('"null"', "null")

    settings, methods = workflow.config_settings, workflow.deployment_settings.deployment_method
    overrides = tuple(f"{key}={text(value)}" for key, value in settings.config.items())
    uses_conda = any(method.name == "CONDA" for method in methods)
    return ConfigArguments(tuple(settings.configfiles), overrides, uses_conda)
