"""What the default profile does before Snakemake reads a config or writes anything."""

import argparse
import getpass
import os
import re
import sys
from contextlib import chdir
from pathlib import Path

from cellbench.config.arguments import add_config_options
from cellbench.config.layers import read_config_file
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput, CellbenchError, escape_unprintable_output, exit_on_error
from cellbench.jobs.adapter import CommandLine, command_line
from cellbench.jobs.cache_home import lend_cache_home
from cellbench.jobs.withdrawal import withdraw_earlier_verdict
from cellbench.plan.invocation import TARGETS
from cellbench.storage.writable import why_unwritable


def before_snakefile() -> None:
    with exit_on_error():
        escape_unprintable_output()
        asked = read_command_line()
        if asks_for_a_verdict(asked) and asked.folder.is_dir():
            files = [file.absolute() for file in asked.config.files]
            with chdir(asked.folder):
                withdraw_earlier_verdict(files, asked.config.overrides)
        for path in asked.config.files:  # Snakemake would read them with no limits
            if not path.exists() and (str(path) in TARGETS or Cell.from_path(path)):
                raise BadInput(f"--configfile took '{path}' for a file. Put targets before it.")
            read_config_file(path)
        for text in asked.config.overrides:
            if not re.match(r"[a-zA-Z_][\w-]*\w=", text):
                raise BadInput(
                    f"--config {text}: write KEY=VALUE, with a key that starts with a letter or _. "
                    "Put targets before --config."
                )
        _make_room_for_snakemake(asked.folder / ".snakemake")


def read_command_line() -> CommandLine:
    """If that cannot be done, a gate still leaves no earlier pass."""
    try:
        return command_line()
    except CellbenchError:
        if "gate" in sys.argv:
            add_config_options(parser := argparse.ArgumentParser(allow_abbrev=False))
            options = parser.parse_known_args()[0]
            withdraw_earlier_verdict(options.configfile, options.config)
        raise


def asks_for_a_verdict(asked: CommandLine) -> bool:
    """Also where --configfile or --config has swallowed the target."""
    return not asked.is_dry_run and "gate" in (*asked.targets, *asked.until, *asked.config.words())


def _make_room_for_snakemake(own_folder: Path) -> None:
    try:
        getpass.getuser()
    except (KeyError, OSError):  # as under docker run --user, and Snakemake must have a name
        os.environ["USER"] = f"uid_{os.getuid()}"
    if why := why_unwritable(own_folder):
        raise BadInput(
            f"Snakemake writes in the working folder, and {why}. Run it from another folder."
        )
    cache_home = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    if why_unwritable(cache_home / "snakemake" / "snakemake" / "source-cache"):
        lend_cache_home(own_folder / "cache")
