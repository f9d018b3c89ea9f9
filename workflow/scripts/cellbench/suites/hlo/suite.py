"""What the suite registers."""

from pathlib import Path

from cellbench.core.metrics import Metric
from cellbench.plan.suites import Suite
from cellbench.suites.hlo.commands import add_commands
from cellbench.suites.hlo.family import HloFamily
from cellbench.suites.jax_entry import JaxEntry

SUITE = Suite(
    {"hlo": HloFamily},
    Path(__file__).with_name("defaults.yaml"),
    metrics={
        "gpu_device_time": Metric("ms", False, "GPU time of a step", "GPU"),
        "gpu_device_memcpy_time": Metric("ms", False, "Time of copies", "copy", is_plotted=False),
        "compile_time": Metric(
            "ms", False, "Compile time", "compile", is_judged=False, is_paired=False
        ),
    },
    timing="Each program was compiled and warmed up, then timed for {num_repeats} runs.",
    add_commands=add_commands,
    topic="For XLA programs",
    entries={"jax": JaxEntry},
    has_own_code=lambda cell: False,
)
