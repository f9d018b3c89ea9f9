"""How often unchanged code is called a regression, at a tolerance of 2%.

python benchmarks/false_alarms.py RUNS BUDGET_SECONDS [--busy]
"""

import multiprocessing
import os
import random
import sys
import time
from collections import Counter

from workflow_runs import WORKLOADS, run_gate

CONFIG = {
    "custom": {"recipes": WORKLOADS, "seeds": [1], "threads": 1},
    "hlo": {"recipes": ["recurrent_scan"], "seeds": [1], "threads": 1},
    "compare": [
        {"family": family, "baseline": name, "candidate": name, "tolerance": 0.02}
        for family, name in (("custom", "python"), ("hlo", "jax"))
    ],
}


def come_and_go():
    """On the core that the pairs are not pinned to."""
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    spells = random.Random(0)
    while True:
        end = time.monotonic() + spells.uniform(0.1, 3)
        while time.monotonic() < end:
            pass
        time.sleep(spells.uniform(0.1, 3))


if __name__ == "__main__":
    if "--busy" in sys.argv:
        multiprocessing.Process(target=come_and_go, daemon=True).start()
    for entry in CONFIG["compare"]:
        entry["budget_seconds"] = sys.argv[2]
    tally = Counter()
    for _ in range(int(sys.argv[1])):
        checks, seconds = run_gate(CONFIG)
        speeds = [check for check in checks if check["name"] == "wall_time"]
        tally["with a regression"] += any(check["outcome"] == "regression" for check in checks)
        tally["all the same"] += all(check["outcome"] == "same" for check in speeds)
        figures = (
            f"{c['outcome']} {c['figures']['ratio'] - 1:+.1%} ({c['figures']['seeds']})"
            for c in speeds
        )
        print(f"{seconds:.0f} s:", ", ".join(figures), flush=True)
    print(dict(tally))
