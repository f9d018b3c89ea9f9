"""Whether cellbench bends what it measures: its time for a unit of work over a plain loop's.

python benchmarks/observer_effect.py

Steps take turns as a pair cell's do. Loaders cannot pause, so both run at once, and their whole
process trees are stopped in turn. The monitors are tried in the same way, on a loader that keeps
every core busy.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import hand_written
import numpy as np
import psutil
from scipy import stats

from cellbench.core.arguments import ConfigArguments
from cellbench.core.lock import machine_lock
from cellbench.jobs.pair_record import ratio_of_turns
from cellbench.jobs.request import load_matrix
from cellbench.meters.monitor import Monitor
from cellbench.meters.observe import Limits
from cellbench.meters.process import environment
from cellbench.meters.turns import Entrant, observe_turns

SEEDS, TURN_SECONDS = 5, 1
LOADER_SECONDS, SLICE_SECONDS = 4, 0.05
LIBRARIES = ["pillow_cpu", "torchvision_cpu", "kornia_cpu", "albumentationsx_cpu", "dali_cpu"]
HAND_WRITTEN = Path(hand_written.__file__).resolve()
SECTIONS = {
    "dense": {
        "data": "sample",
        "implementations": "torch",
        "hidden": 256,
        "batch": 256,
        "threads": 1,
    },
    "hlo": {"recipes": "recurrent_scan", "threads": 1},
    "custom": {
        "recipes": {"dense": f"{HAND_WRITTEN}:dense", "hlo": f"{HAND_WRITTEN}:recurrent_scan"},
        "threads": 1,
    },
    "rgb": {
        "implementations": LIBRARIES,
        "recipes": "Resize",
        "batch": 8,
        "seeds": 1,
        "limit": 200,
    },
}
OVERRIDES = ("device=cpu", *(f"{name}={json.dumps(keys)}" for name, keys in SECTIONS.items()))
MATRIX = load_matrix(ConfigArguments((), OVERRIDES))


def describe(family_name, is_wanted):
    family = MATRIX.family(family_name)
    cell, dataset = next(filter(is_wanted, family.cells())), family.prepare()
    assignment = {**family.assignment(cell, dataset), "seed": 1, "batch": cell.batch}
    return family.program(cell.implementation, dataset), assignment


def step_ratio(family_name, seed):
    sides = (describe("custom", lambda c: c.recipe == family_name), describe(family_name, bool))
    with tempfile.NamedTemporaryFile() as log, machine_lock(exclusive=True) as lock:
        entrants = [Entrant(program, assignment, log) for program, assignment in sides]
        both = observe_turns(entrants, seed % 2, TURN_SECONDS, [], lock, Limits(120))
    return ratio_of_turns(*(one.findings["samples"]["wall_seconds"] for one in both))


def feed(library, is_cellbench, assignment):
    """In a child: prints the time of each batch."""
    from cellbench.suites.augment import loader, measure
    from cellbench.suites.augment.data.manifest import read_manifest

    context = measure.Context.from_json(assignment["context"])
    files = read_manifest(Path(assignment["manifest"])).files * 100
    measure.set_up(context)
    if is_cellbench:
        batches = loader.open_batches(measure.Backend(**assignment["backend"]), context, files)
    else:
        paths = [file.path for file in files]
        batches = hand_written.image_batches(library, paths, context.batch, context.workers)
    for _ in batches:
        print(time.monotonic(), flush=True)


def loader_ratio(library, *, tries_monitors=False):
    program, assignment = describe("rgb", lambda cell: cell.implementation == library)
    children = [
        subprocess.Popen(
            [sys.executable, __file__, json.dumps([library, is_cellbench, assignment])],
            env={
                **environment(program, None),
                "ALBUMENTATIONS_OFFLINE": "1",
                "ALBUMENTATIONS_NO_TELEMETRY": "1",
            },
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for is_cellbench in (tries_monitors, True)
    ]
    try:
        for child in children:
            for _ in range(20):
                child.stdout.readline()
            os.killpg(child.pid, signal.SIGSTOP)
        root, monitor = psutil.Process(children[1].pid), Monitor([], is_external=False)
        watched = SimpleNamespace(tree=lambda: [root, *root.children(recursive=True)])
        started, running = time.monotonic(), [0.0, 0.0]
        while time.monotonic() - started < LOADER_SECONDS:
            for side in (0, 1, 1, 0):
                resumed = time.monotonic()
                os.killpg(children[side].pid, signal.SIGCONT)
                if side and tries_monitors:
                    monitor.sample(watched, "poll")
                time.sleep(max(0, resumed + SLICE_SECONDS - time.monotonic()))
                os.killpg(children[side].pid, signal.SIGSTOP)
                running[side] += time.monotonic() - resumed
    finally:
        for child in children:
            os.killpg(child.pid, signal.SIGKILL)
    counts = [sum(float(line) > started for line in child.stdout) for child in children]
    for child in children:
        child.wait()
    return (running[1] / counts[1]) / (running[0] / counts[0])


def report(name, ratios):
    logs = np.log(ratios)
    low, high = np.exp(stats.t.interval(0.95, len(logs) - 1, logs.mean(), stats.sem(logs))) - 1
    each = " ".join(f"{ratio - 1:+.1%}" for ratio in ratios)
    print(
        f"| {name} | {np.exp(logs.mean()) - 1:+.1%} | {low:+.1%} to {high:+.1%} | {each} |",
        flush=True,
    )


if __name__ == "__main__":
    if len(sys.argv) > 1:
        feed(*json.loads(sys.argv[1]))
    else:
        for name in ("dense", "hlo"):
            report(name, [step_ratio(name, seed) for seed in range(SEEDS)])
        report(
            "monitors",
            [loader_ratio("albumentationsx_cpu", tries_monitors=True) for _ in range(SEEDS)],
        )
        for library in LIBRARIES:
            report(library, [loader_ratio(library) for _ in range(SEEDS)])
