"""What the suite registers."""

import sys
from pathlib import Path

from cellbench.plan.suites import Suite, registry
from cellbench.storage.extras import install_command, is_installed
from cellbench.suites.augment.code.command import add_commands
from cellbench.suites.augment.family import MultichannelFamily, VideoFamily, VolumeFamily
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.rgb_family import RgbFamily
from cellbench.suites.augment.settings import DecodingEntry


def _starter() -> tuple[str, str]:
    """It lists the libraries that are installed, the usual ones first."""
    names = dict.fromkeys([*registry().defaults["rgb"]["implementations"], *LIBRARIES])
    installed = [n for n in names if all(map(is_installed, ("torch", *LIBRARIES[n].imports)))]
    lines = "rgb:\n  data: sample  # or a folder of your own images\n"
    if installed:
        return f"{lines}  implementations: [{', '.join(installed)}]\n", ""
    command = install_command(sys.executable, "torchvision")
    return lines, f"No image library is installed. To measure one, list it there after: {command}"


SUITE = Suite(
    {"rgb": RgbFamily, "9ch": MultichannelFamily, "video": VideoFamily, "volume": VolumeFamily},
    Path(__file__).with_name("defaults.yaml"),
    timing=(
        "Each sample was read, from the page cache unless page_cache was cold, decoded, "
        "transformed, collated and "
        "normalised on the device, with {workers} loader worker(s). After {warmup_batches} batches "
        "of warm-up, {measured_batches} were timed."
    ),
    report="cellbench.suites.augment.report:PipelineReport",
    add_commands=add_commands,
    entries=dict.fromkeys(LIBRARIES, DecodingEntry),
    starter=_starter,
    has_own_code=lambda cell: False,
    summary_columns=("feeds_model",),
    topic="Which library loads my images fastest?",
    usage="snakemake --cores 1 --config 'rgb={data: FOLDER}'",
)
