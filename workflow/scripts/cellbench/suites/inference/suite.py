"""What the suite registers."""

from functools import partial
from pathlib import Path

from cellbench.suite import Metric, Suite
from cellbench.suites.inference.family import InferenceFamily
from cellbench.suites.inference.generation.family import GenerationFamily
from cellbench.suites.inference.infer import add_commands

_cost = partial(Metric, more_is_better=False, is_plotted=False, is_paired=False)

SUITE = Suite(
    {"inference": InferenceFamily, "generation": GenerationFamily},
    Path(__file__).with_name("defaults.yaml"),
    metrics={
        "resident_memory": _cost("MiB", label="Peak resident memory", heading="resident"),
        "model_size": _cost("MB", label="Size on disk", heading="disk"),
        "first_answer_time": _cost(
            "ms", label="Time to the first answer", heading="start", is_read_once=True
        ),
        "build_time": _cost(
            "ms", label="Time to export and compile", heading="build", is_judged=False
        ),
        "first_token_time": _cost(
            "ms", label="Time to the first token", heading="first token", is_paired=True
        ),
        "token_time": _cost("ms", label="Time between tokens", heading="token", is_paired=True),
        "token_time_p95": _cost(
            "ms", label="Tail of the times between tokens", heading="token p95", is_judged=False
        ),
        "load_time": _cost("ms", label="Time to load", heading="load", is_judged=False),
        "bits_per_weight": _cost("bits", label="Bits for each weight", heading="weight"),
    },
    timing=(
        "After {warmup_seconds} s of warm-up, each runtime answered the same inputs in the same "
        "order, for at least {seconds} s and {steps} steps in each seed."
    ),
    report="cellbench.suites.inference.report:InferenceReport",
    add_commands=add_commands,
    topic="Which runtime serves my model fastest?",
)
