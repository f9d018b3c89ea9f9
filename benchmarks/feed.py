"""How well `cellbench feed` does on scripts of known cost. See docs/training.md.

.venv/bin/python benchmarks/feed.py rates|tune|tuned
"""

import json
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.analysis.results import load_family
from cellbench.storage.store import Store
from cellbench.suites.training.diagnosis import diagnose

RUNS, HAND_RUNS = 10, 3
KNOWN = [sys.executable, str(Path(__file__).with_name("feed_scripts") / "known.py")]
SCRIPTS = {
    "loader": ["spin:5", "sleep:10", "1"],
    "step": ["spin:0.5", "sleep:30", "1"],
    "cores": ["spin:8", "spin:30", "2"],
}
WAITING, AT_ITS_BEST = ["sleep:10", "sleep:15", "0"], ["sleep:2", "sleep:15", "2"]
BRIEF = "seeds: [1], seconds: 1.5, warmup_seconds: 0.3"
GRID = [
    f"workers{workers}-prefetch{prefetch}-threads{threads}{persistent}"
    for workers in (1, 2, 4, 8, 16)
    for prefetch in (2, 4)
    for threads in (1, 2)
    for persistent in ("", "-persistent")
]


def feed(results, words, *flags):
    command = [Path(sys.executable).with_name("cellbench"), "feed", f"--results={results}"]
    command += [f"--set=training={{{BRIEF}}}", *flags, "--", *KNOWN, *words]
    subprocess.run(command, check=True, capture_output=True)
    return json.loads(Path(results, "training/feed.json").read_bytes())["known"]


def rates(folder):
    """Each seed is a run of its own: one launch of each row."""
    for bound, words in SCRIPTS.items():
        feed(folder / bound, words, f"--set=training={{seeds: {list(range(RUNS))}}}")
        [whole] = diagnose(load_family(Store(folder / bound), "training"))
        runs = [
            replace(whole, rows={row: [own[run]] for row, own in whole.rows.items()}).to_json()
            for run in range(RUNS)
        ]
        print(f"{bound}: diagnosed", *(run["bound"] for run in runs))
        print("  first stage:", *("{name} {share:.0%}".format(**run["stages"][0]) for run in runs))
        for row in ("loader", "step", "together"):
            hand = [float(subprocess.check_output([*KNOWN, *words, row])) for _ in range(HAND_RUNS)]
            errors = [run["rates"][row] / statistics.median(hand) - 1 for run in runs]
            print(f"  {row}: by hand", *(f"{rate:.1f}" for rate in hand), end="; ")
            print("off by", *(f"{error:+.1%}" for error in errors), flush=True)


def tune(folder):
    started = time.monotonic()
    advice = feed(folder / "tuned", WAITING, "--tune")["advice"]
    print(f"tuning took {time.monotonic() - started:.0f} s: {advice}")
    cells = [folder / f"grid/training/{name}/known/seed1/batch1.json" for name in GRID]
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW_ROOT / "Snakefile", "-c1", *cells]
    command += ["--configfile", folder / "tuned/config.yaml", "--config", f"results={folder}/grid"]
    started = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, cwd=folder)
    print(f"the grid of {len(GRID)} took {time.monotonic() - started:.0f} s")
    for cell in [*cells, *sorted(folder.glob("tuned/training/workers*/known/*/*.json"))]:
        rate = json.loads(cell.read_bytes())["metrics"]["throughput"]["value"]
        print(f"  {cell.relative_to(folder).parent}: {rate:.0f}")


def tuned(folder):
    """Each recipe is a run of its own."""
    others = {f"run{n}": {"command": shlex.join([*KNOWN, *AT_ITS_BEST])} for n in range(1, RUNS)}
    feed(folder, AT_ITS_BEST, "--tune", f"--set=training={json.dumps({'recipes': others})}")
    for found in json.loads((folder / "training/feed.json").read_bytes()).values():
        print(found["advice"])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        {"rates": rates, "tune": tune, "tuned": tuned}[sys.argv[1]](Path(temporary))
