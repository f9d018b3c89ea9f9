"""What a cell costs beyond its backend's import and its own work. Target: at most 0.5 s."""

import itertools
import os
import statistics
import subprocess
import sys
import time
from datetime import datetime

from workflow_runs import measure_known_cost

RUNS = 15
SAMPLE_SECONDS = 0.001


def import_seconds():
    started = time.perf_counter()
    command = [sys.executable, "-c", "import os, numpy, torch; os._exit(0)"]
    subprocess.run(command, check=True, env={**os.environ, "OMP_NUM_THREADS": "1"})
    return time.perf_counter() - started


def work_seconds(record):
    """The window as it was timed, and the warm-up at the same pace."""
    settings = record["spec"]["work"]["settings"]
    batches = settings["warmup_batches"] + settings["measured_batches"]
    return batches * statistics.fmean(record["samples"]["batch_seconds"])


def show(name, seconds):
    print(f"{name}: median {statistics.median(seconds):.2f} s of", *(f"{s:.2f}" for s in seconds))


# Imports are timed before and after the cells, as a shared machine drifts.
imports = [import_seconds() for _ in range(RUNS // 2)]
records = measure_known_cost(SAMPLE_SECONDS, ["none"], seeds=list(range(RUNS + 1)), batch=32)
imports += [import_seconds() for _ in range(RUNS - len(imports))]
stored_at = [datetime.fromisoformat(record["provenance"]["time"]) for record in records]
cycles = [
    (end - start).total_seconds() - work_seconds(record)
    for (start, end), record in zip(itertools.pairwise(stored_at), records[1:], strict=True)
]
show("From one stored cell to the next, less its work", cycles)
show("A bare import", imports)
print(f"Overhead: {statistics.median(cycles) - statistics.median(imports):.2f} s a cell")
