"""What the guard of `feed` costs a loader that reads real files.

    python benchmarks/guard.py SEEDS

Each figure is a pair, of the loader without a guard and with one, that takes turns.
"""

import json
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from cellbench.analysis.intervals import mean_ratio
from cellbench.config.arguments import ConfigArguments
from cellbench.core.cell import Cell
from cellbench.core.program import GUARDS
from cellbench.jobs.validate import tasks_on_demand
from cellbench.measure.launch import measuring
from cellbench.measure.pair import measure_pair
from cellbench.plan.request import Request, load_matrix

FILES = 20_000  # so that nearly each is opened for the first time, as in a real epoch
LOADERS = """
import glob, numpy, torch
from PIL import Image

def batches(pattern, load, workers):
    collate = lambda paths: torch.from_numpy(numpy.stack([load(path) for path in paths]))
    paths = sorted(glob.glob(pattern)) * 20
    loader = torch.utils.data.DataLoader(paths, 8, num_workers=workers, collate_fn=collate)
    return iter(loader).__next__

def decode(path): return numpy.asarray(Image.open(path).resize((224, 224)))
def photos(context): return batches("data/*.jpg", decode, 0)
def photos_in_a_worker(context): return batches("data/*.jpg", decode, 1)
def small_arrays(context): return batches("data/*.npy", numpy.load, 0)
"""
RECIPES = ("photos", "photos_in_a_worker", "small_arrays")


def write_project():
    Path("data").mkdir()
    pixels = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)
    Image.fromarray(pixels).resize((500, 375)).save("one.jpg")
    for number in range(FILES):
        Path(f"data/{number}.jpg").write_bytes(Path("one.jpg").read_bytes())
        np.save(f"data/{number}.npy", pixels)
    Path("loaders.py").write_text(LOADERS)
    entry = {"family": "custom", "baseline": "python", "candidate": "python", "turn_seconds": 3}
    recipes = {name: f"loaders.py:{name}" for name in RECIPES}
    config = {"device": "cpu", "custom": {"recipes": recipes}, "compare": [entry]}
    Path("my.yaml").write_text(json.dumps(config))


def rate_ratio(request, recipe, guard, seed):
    [task] = tasks_on_demand(request, [Cell("custom", "python..python", recipe, seed, 1)], {})
    data = [str(Path("data").absolute())]  # as the first, watched start of a script finds
    sides = [
        replace(side, program=replace(side.program, is_watched=False, guard=own, read_only=data))
        for side, own in zip(task.sides, ("", guard), strict=True)
    ]
    task.store.log_path(task.cell).parent.mkdir(parents=True, exist_ok=True)
    with measuring() as parents:
        record = measure_pair(replace(task, sides=sides), parents)
    return record.samples["ratios"]["throughput"]


def main(seeds):
    write_project()
    request = Request.of(load_matrix(ConfigArguments((Path("my.yaml"),))), [], with_matrix=True)
    for recipe in RECIPES:
        for guard in GUARDS:
            ratios = [rate_ratio(request, recipe, guard, seed) for seed in range(seeds)]
            ratio, low, high = (one - 1 for one in mean_ratio(ratios))
            print(f"{recipe}, {guard}: {ratio:+.1%} ({low:+.1%} to {high:+.1%})", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        main(int(sys.argv[1]))
