"""How well `cellbench feed` does on scripts of known cost.

.venv/bin/python benchmarks/feed.py rates|ranks|gain|no_gain
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from cellbench.analysis.results import load_family
from cellbench.storage.store import Store
from cellbench.suites.training.diagnosis import diagnose

RUNS, HAND_RUNS = 10, 3
SCRIPTS = Path(__file__).with_name("feed_scripts")
COSTS = {
    "loader": ["spin:5", "sleep:10", "1"],
    "step": ["spin:0.5", "sleep:30", "1"],
    "cores": ["spin:8", "spin:30", "2"],
}
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]


def feed(results, command, *flags):
    words = [Path(sys.executable).with_name("cellbench"), "feed", f"--results={results}", *flags]
    subprocess.run([*words, "--", *command], check=True, capture_output=True)
    return diagnose(load_family(Store(results), "training"))


def runs_of(results, command):
    """Each seed is a start, as a default run is."""
    [whole] = feed(results, command, f"--set=training={{seeds: {list(range(RUNS))}}}")
    return [
        replace(whole, rows={row: [own[run]] for row, own in whole.rows.items()})
        for run in range(RUNS)
    ]


def by_hand(*command):
    return float(subprocess.check_output(command))


def rates(folder):
    for bound, words in COSTS.items():
        runs = runs_of(folder / bound, command := [sys.executable, SCRIPTS / "known.py", *words])
        print(f"{bound}: diagnosed", *(run.bound for run in runs))
        for row in ("loader", "step", "together"):
            hand = statistics.median(by_hand(*command, row) for _ in range(HAND_RUNS))
            print(f"  {row}: off by", *(f"{run.rate(row) / hand - 1:+.1%}" for run in runs))


def ranks(folder):
    for slow in ("loader", "step", "nothing"):
        runs = runs_of(folder / slow, [*TORCHRUN, SCRIPTS / "ranks.py", slow])
        print(f"{slow}:", *(run.straggler for run in runs), flush=True)
        print("  late by", *(f"{run.ranks[1]['late_ms']:.1f}" for run in runs), "ms", flush=True)


def gain(folder):
    [found] = feed(folder / "results", [sys.executable, plain := SCRIPTS / "wide.py"], "--tune")
    print(*found.tuning.describe(), *(lines := found.tuning.advice["lines"]), sep="\n")
    own = (line for line in lines if not line.startswith("DataLoader"))
    (pasted := folder / "pasted.py").write_text(
        plain.read_text().replace("# ADVICE", "\n".join(own))
    )
    speeds = [[by_hand(sys.executable, one, "time") for one in (plain, pasted)] for _ in range(5)]
    print("pasted:", *(f"{after / before:.2f}" for before, after in speeds))


def no_gain(folder):
    """Each recipe is a run of its own."""
    command = [sys.executable, str(SCRIPTS / "narrow.py")]
    others = {f"run{n}": {"command": shlex.join(command)} for n in range(1, RUNS)}
    for found in feed(
        folder, command, "--tune", f"--set=training={json.dumps({'recipes': others})}"
    ):
        print(*found.tuning.describe())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        {one.__name__: one for one in (rates, ranks, gain, no_gain)}[sys.argv[1]](Path(temporary))
