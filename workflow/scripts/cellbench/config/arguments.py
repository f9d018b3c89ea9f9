"""--configfile, --config and --sdm, as Snakemake takes them."""

import argparse
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class ConfigArguments:
    """What follows those options on a command line."""

    files: tuple[Path, ...] = ()
    overrides: tuple[str, ...] = ()
    uses_conda: bool = False
    uses_cluster: bool = False  # whether Snakemake submits the measuring jobs

    def words(self) -> list[str]:
        files = ["--configfile", *map(str, self.files)] if self.files else []
        overrides = ["--config", *self.overrides] if self.overrides else []
        return files + overrides + (["--sdm", "conda"] if self.uses_conda else [])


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
        help="single settings, such as device=cpu or 'FAMILY={seeds: [1, 2]}'",
    )
    parser.add_argument(
        "--sdm",
        "--software-deployment-method",
        choices=["conda"],
        help="the cells are measured in the conda environments that Snakemake built here",
    )


def config_arguments(options: argparse.Namespace) -> ConfigArguments:
    return ConfigArguments(tuple(options.configfile), tuple(options.config), bool(options.sdm))
