"""What the suite registers."""

from pathlib import Path

from cellbench.plan.suites import Suite
from cellbench.suites.custom.commands import add_commands
from cellbench.suites.custom.commits.sides import GitEntry
from cellbench.suites.custom.family import CustomFamily

SUITE = Suite(
    {"custom": CustomFamily},
    Path(__file__).with_name("defaults.yaml"),
    add_commands=add_commands,
    topic="Did my change make it slower?",
    entries={"python": GitEntry},
    timing=(
        "After at least {warmup_steps} step(s) of warm-up, each function was timed for at least "
        "{steps} steps and {seconds} s."
    ),
)
