"""--configfile and --config, as Snakemake takes them."""

import argparse
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ConfigArguments:
    """What follows --configfile and --config on a command line."""

    files: tuple[Path, ...] = ()
    overrides: tuple[str, ...] = ()

    def words(self) -> list[str]:
        files = ["--configfile", *map(str, self.files)] if self.files else []
        return files + (["--config", *self.overrides] if self.overrides else [])


def add_config_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--configfile",
        "--configfiles",
        nargs="+",
        action="extend",
        default=[],
        type=Path,
        metavar="FILE",
        help="config files that hold what differs from the defaults",
    )
    parser.add_argument(
        "--config",
        "-C",
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="single settings, such as device=cpu or 'rgb={workers: 4}'",
    )


def config_arguments(options: argparse.Namespace) -> ConfigArguments:
    return ConfigArguments(tuple(options.configfile), tuple(options.config))
