"""Whether 5% more work is noticed: by cellbench at a tolerance of 2%, by pyperf, and by the rule
that fails a median of three rotated rounds that is 5% worse. The last two also see unchanged code.

python benchmarks/detection.py RUNS
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from workflow_runs import WORKLOADS, run_gate

CONFIG = {
    "implementations": {"more": {"backend": "python", "env": {"WORK": "1.05"}}},
    "custom": {"recipes": {"arithmetic": WORKLOADS["arithmetic"]}, "threads": 1},
    "compare": [{"family": "custom", "baseline": "python", "candidate": "more", "tolerance": 0.02}],
}
VARIANTS = {"baseline": "1", "unchanged": "1", "more": "1.05"}
SETUP = "import workloads; step = workloads.arithmetic(None)"
ONE_LAUNCH = f"{SETUP}; import timeit; print(sorted(timeit.repeat(step, number=100, repeat=5))[2])"


def run(variant, *words):
    env = {**os.environ, "WORK": VARIANTS[variant], "PYTHONPATH": str(Path(__file__).parent)}
    return subprocess.check_output([sys.executable, *map(str, words)], env=env, text=True)


def by_pyperf():
    """With --fast, which is 10 processes and near cellbench's own time, on the same core."""
    with tempfile.TemporaryDirectory() as folder:
        for variant in VARIANTS:
            options = [
                "--inherit-environ=WORK,PYTHONPATH",
                "--affinity=0",
                "--fast",
                "-q",
                "-s",
                SETUP,
            ]
            run(variant, "-m", "pyperf", "timeit", *options, "-o", f"{folder}/{variant}", "step()")
        lines = {
            variant: run(
                variant, "-m", "pyperf", "compare_to", f"{folder}/baseline", f"{folder}/{variant}"
            )
            for variant in ("unchanged", "more")
        }
    return {
        v: "not significant" if "not significant" in line else line.split(": ")[-1].strip()
        for v, line in lines.items()
    }


def by_rotated_rounds():
    seconds, names = {variant: [] for variant in VARIANTS}, list(VARIANTS)
    for turn in range(3):
        for variant in names[turn:] + names[:turn]:
            seconds[variant].append(float(run(variant, "-c", ONE_LAUNCH)))
    baseline = statistics.median(seconds.pop("baseline"))
    rates = {variant: baseline / statistics.median(own) for variant, own in seconds.items()}
    return {
        v: f"{'fails' if rate < 0.95 else 'passes'} {rate - 1:+.1%}" for v, rate in rates.items()
    }


if __name__ == "__main__":
    for _ in range(int(sys.argv[1])):
        checks, seconds = run_gate(CONFIG)
        [check] = (check for check in checks if check["name"] == "wall_time")
        print(f"cellbench, {seconds:.0f} s: {check['outcome']} {check['detail']}")
        for peer in (by_pyperf, by_rotated_rounds):
            started = time.monotonic()
            outcome = peer()
            print(f"  {peer.__name__}, {time.monotonic() - started:.0f} s: {outcome}", flush=True)
