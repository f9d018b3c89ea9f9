"""The measuring process of one cell."""

import importlib
import random
import statistics
from typing import Any

from cellbench.suite import CellFailed, Reporter, StepPlan, time_steps

_WORDS = ("a", "cell", "is", "one", "file", "that", "holds", "every", "reading", "of", "its", "run")
_PLAN = StepPlan(warmup_steps=2, steps=20, seconds=0.3)


def main(assignment: dict[str, Any], reporter: Reporter) -> dict[str, Any]:
    codec = importlib.import_module(assignment["backend"])
    size_bytes = assignment["settings"]["kilobytes"] * 1000
    tokens = _WORDS if assignment["recipe"]["text"] == "prose" else [*map(str, range(10_000))]
    text = " ".join(random.Random(assignment["seed"]).choices(tokens, k=size_bytes))
    original = text.encode()[:size_bytes]
    reporter.imports_done()

    times = time_steps(lambda: codec.compress(original), _PLAN, reporter)

    packed = codec.compress(original)
    if codec.decompress(packed) != original:
        raise CellFailed("the text did not come back as it was")
    metrics = {**times.metrics(), "shrink_factor": len(original) / len(packed)}
    metrics["throughput"] = 1 / statistics.fmean(times.wall_seconds)
    return {"metrics": metrics, "samples": times.samples()}
