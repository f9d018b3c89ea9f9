"""--configfile and --config, as Snakemake takes them."""

import argparse
from pathlib import Path

from cellbench.core.layers import ConfigArguments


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
