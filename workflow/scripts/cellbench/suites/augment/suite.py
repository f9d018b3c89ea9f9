"""What the suite registers."""

import sys
from pathlib import Path

from cellbench.core.metrics import Metric
from cellbench.plan.suites import AddCommand, Suite, registry
from cellbench.storage.extras import install_command, is_installed
from cellbench.suites.augment.code import command as code_command
from cellbench.suites.augment.family import MultichannelFamily, VideoFamily, VolumeFamily
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.search import command as search_command
from cellbench.suites.augment.search.family import SearchingRgbFamily
from cellbench.suites.augment.settings import DecodingEntry


def _add_commands(add: AddCommand) -> None:
    search_command.add_commands(add)
    code_command.add_commands(add)


def _starter() -> tuple[str, str]:
    """It lists the libraries that are installed, the usual ones first."""
    names = dict.fromkeys(
        [
            *registry().defaults["rgb"]["implementations"],
            *(n for n in LIBRARIES if LIBRARIES[n].is_printed),
        ]
    )
    installed = [n for n in names if all(map(is_installed, ("torch", *LIBRARIES[n].imports)))]
    lines = "rgb:\n  data: sample  # or a folder of your own images\n"
    if installed:
        return f"{lines}  implementations: [{', '.join(installed)}]\n", ""
    command = install_command(sys.executable, "torchvision", "rgb")
    return lines, f"No image library is installed. To measure one, list it there after: {command}"


SUITE = Suite(
    {
        "rgb": SearchingRgbFamily,
        "9ch": MultichannelFamily,
        "video": VideoFamily,
        "volume": VolumeFamily,
    },
    Path(__file__).with_name("defaults.yaml"),
    metrics={
        "share_of_step": Metric("share", True, "Share of the model's own rate", "fed"),
        "step_throughput": Metric(
            "samples/s", True, "The model's own rate", None, is_plotted=False, is_judged=False
        ),
    },
    timing=(
        "Each sample was read, from the page cache unless page_cache was cold, decoded, "
        "transformed, collated and "
        "normalised on the device, with {workers} loader worker(s). After {warmup_batches} batches "
        "of warm-up, {measured_batches} were timed."
    ),
    report="cellbench.suites.augment.report:PipelineReport",
    add_commands=_add_commands,
    entries=dict.fromkeys(LIBRARIES, DecodingEntry),
    starter=_starter,
    has_own_code=lambda cell: False,
    summary_columns=("feeds_model",),
    topic="Which library loads my images fastest?",
)
