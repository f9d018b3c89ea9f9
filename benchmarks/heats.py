"""Whether a ranking holds, and what it costs.

python benchmarks/heats.py twins RUNS [--busy]   a row against its twin, in turns and apart
python benchmarks/heats.py slower RUNS           5% more work, with precision: 0.02
python benchmarks/heats.py known                 loaders of known cost, in one matrix
python benchmarks/heats.py cost [SNAKEFILE]      the default matrix, against apart or another clone
python benchmarks/heats.py kills                 kill -9 at ten random moments
"""

import json
import multiprocessing
import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from false_alarms import come_and_go
from workflow_runs import run_snakemake

from cellbench import WORKFLOW_ROOT

LOADS = Path(__file__).with_name("loads.py").resolve()
PRECISE = {"precision": 0.02, "budget_seconds": 90}
TWINS = {
    "implementations": {"twin": {"backend": "pillow_cpu"}},
    "rgb": {"implementations": ["pillow_cpu", "twin"]},
}


def tables(config):
    """cells.csv and ranking.csv, of one run in a new folder."""
    with tempfile.TemporaryDirectory() as folder:
        run = run_snakemake("all", {"device": "cpu", **config}, folder)
        if run.returncode:
            sys.exit(run.stderr)
        return [pd.read_csv(f"{folder}/results/rgb/{name}.csv") for name in ("cells", "ranking")]


def twins(runs, busy=None):
    if busy:
        multiprocessing.Process(target=come_and_go, daemon=True).start()
    errors, named = {"turns": [], "apart": []}, {"turns": 0, "apart": 0}
    for _ in range(int(runs)):
        for schedule, own in errors.items():
            cells, ranking = tables({**TWINS, "schedule": schedule})
            rates = cells.pivot(index=["recipe", "seed"], columns="implementation").throughput
            own += list(logs := np.log(rates.twin / rates.pillow_cpu))
            named[schedule] += not ranking.tied.all()
            print(schedule, " ".join(f"{one:+.1%}" for one in logs), flush=True)
    for schedule, own in errors.items():
        rms = np.sqrt(np.mean(np.square(own)))
        print(f"{schedule}: {rms:.1%} rms; {named[schedule]} of {runs} runs named a faster twin")


def slower(runs):
    work = {"same": "1", "more": "1.05"}
    rows = {name: {"backend": f"{LOADS}:hashing", "env": {"WORK": w}} for name, w in work.items()}
    # Tiny samples, so that nearly all of a row's time is the work that differs. No reference
    # library has this recipe's operation in the same form, so no gate takes the rows out.
    rgb = {"implementations": [*rows], "recipes": "Rain", "size": 16, "limit": 16}
    for _ in range(int(runs)):
        started = time.monotonic()
        _, ranking = tables({"implementations": rows, "rgb": rgb, **PRECISE})
        more = ranking.set_index("implementation").loc["more"]
        print(
            f"{'tied' if more.tied else 'slower'}: {more.ratio:.3f} ({more.low:.3f} to "
            f"{more.high:.3f}), {more.seeds} seeds, {time.monotonic() - started:.0f} s",
            flush=True,
        )


def known():
    costs_ms = {"computes": (40, 0), "sleeps": (0, 48), "half": (26, 26)}
    rows = {
        name: {"backend": f"{LOADS}:build", "env": {"COMPUTE_MS": compute, "SLEEP_MS": sleep}}
        for name, (compute, sleep) in {**costs_ms, "computes_more": (56, 0)}.items()
    }
    rgb = {"implementations": [*rows], "recipes": "Rain", "size": 16, "limit": 16, "workers": 1}
    # The loader itself takes about 6 ms for each batch, which the truth leaves out.
    rgb |= {"batch": 16, "seeds": [1, 2]}
    cells, ranking = tables({"implementations": rows, "rgb": rgb})
    truths = {name: 1e3 / sum(row["env"].values()) for name, row in rows.items()}
    found = cells.groupby("implementation").throughput.median() / pd.Series(truths)
    for name, share in found.items():
        schedules = ", ".join(cells.schedule[cells.implementation == name])
        ratio = ranking.set_index("implementation").ratio[name] * truths["computes"] / truths[name]
        print(f"{name}: {share - 1:+.1%}; its ratio {ratio - 1:+.1%}; {schedules}")


def command(snakefile=WORKFLOW_ROOT / "Snakefile"):
    return [sys.executable, "-m", "snakemake", "-s", snakefile, "--cores", "1"]


def stored(folder):
    paths = Path(folder).glob("results/rgb/*/*/seed*/batch*.json")
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


def cost(other=None):
    peaks = []
    other_env = (
        {"PYTHONPATH": str(Path(other or "").with_name("workflow") / "scripts")} if other else {}
    )
    for name, words, env in (
        ("in heats", command(), {}),
        (
            other or "apart",
            command(other) if other else [*command(), "--config", "schedule=apart"],
            other_env,
        ),
    ):
        with tempfile.TemporaryDirectory() as folder:
            started = time.monotonic()
            subprocess.run(words, cwd=folder, env=os.environ | env, check=True, capture_output=True)
            print(f"{name}: {time.monotonic() - started:.0f} s", flush=True)
            metrics = {path: json.loads(text)["metrics"] for path, text in stored(folder).items()}
            peaks.append(pd.Series({p: m["peak_host_memory"]["value"] for p, m in metrics.items()}))
    ratios = peaks[0] / peaks[1] - 1
    print("Peak host memory, by the median of each row:")
    print(ratios.groupby(lambda path: path.rsplit("/", 2)[0]).median().map("{:+.1%}".format))


def kills():
    moments = random.Random(0)
    rgb = {**TWINS["rgb"], "recipes": ["Resize", "Rotate"], "seeds": list(range(5))}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps({**TWINS, "rgb": rgb, "device": "cpu"}))
        words, seen = [*command(), "--configfile", "config.json"], {}
        subprocess.run([*command(), "preflight", *words[-2:]], cwd=folder, capture_output=True)
        for _ in range(10):
            quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
            with subprocess.Popen(words, cwd=folder, start_new_session=True, **quiet) as run:
                while run.poll() is None and not any(map(is_stopped, working_in(folder))):
                    time.sleep(0.05)
                time.sleep(moments.uniform(0, 9))
                was_running = run.poll() is None
                if was_running:
                    os.killpg(run.pid, signal.SIGKILL)
            _, left = psutil.wait_procs(working_in(folder), timeout=5)
            seen = stored(folder) | seen
            print(f"killed: {was_running}; {len(seen)} cells, {len(left)} processes", flush=True)
        subprocess.run(words, cwd=folder, check=True, capture_output=True)
        cells = stored(folder)
        print(f"{len(cells)} of 20 cells; {len(seen.items() - cells.items())} changed")


def working_in(folder):
    return [one for one in psutil.process_iter(["cwd", "status"]) if one.info["cwd"] == folder]


def is_stopped(process):
    return process.info["status"] == psutil.STATUS_STOPPED


if __name__ == "__main__":
    {one.__name__: one for one in (twins, slower, known, cost, kills)}[sys.argv[1]](*sys.argv[2:])
