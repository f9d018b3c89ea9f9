"""What the suite registers."""

from pathlib import Path

from cellbench.suite import Metric, Suite
from cellbench.suites.training.family import TrainingFamily
from cellbench.suites.training.feed import add_commands

_SHOWN_ONLY = {"is_plotted": False, "is_judged": False}

SUITE = Suite(
    {"training": TrainingFamily},
    Path(__file__).with_name("defaults.yaml"),
    metrics={
        "loader_wait": Metric("%", False, "Wait for the loader", "waits", **_SHOWN_ONLY),
        "first_batch_time": Metric("ms", False, "Time to the first batch", "first", **_SHOWN_ONLY),
        "epoch_start_time": Metric(
            "ms", False, "Stall at an epoch's start", "stall", **_SHOWN_ONLY
        ),
        "epoch_throughput": Metric(
            "samples/s", True, "Throughput of epochs", "epochs", **_SHOWN_ONLY
        ),
    },
    timing=(
        "Each script ran unchanged. After {warmup_seconds} s of warm-up, its own steps were timed "
        "for at least {seconds} s, in turns with steps on batches that were already loaded."
    ),
    report="cellbench.suites.training.report:TrainingReport",
    add_commands=add_commands,
    topic="Is my training waiting for its data?",
)
