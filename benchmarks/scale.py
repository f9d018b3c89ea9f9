"""How planning, resuming and replotting grow with the matrix: three runs of each, at two sizes.

python benchmarks/scale.py

One cell is measured. The rest are copies of its record with their own specs.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.inspection import Inspection
from cellbench.plan.request import Request, load_matrix

RUNS = 3
IMPLEMENTATIONS = ["pillow_cpu", "torchvision_cpu", "kornia_cpu"]
RECIPES = [
    *("Resize", "RandomCrop224", "RandomResizedCrop", "HorizontalFlip", "VerticalFlip", "Rotate"),
    *("Affine", "GaussianBlur", "Equalize", "Brightness", "Contrast"),
]
BARE = """
rule all:
    input: expand("bare/{{i}}/{{r}}/{{s}}.json", i={implementations}, r={recipes}, s={seeds})
rule measure:
    output: "bare/{{i}}/{{r}}/{{s}}.json"
    shell: "touch {{output}}"
"""


def snakemake(*words, file=WORKFLOW_ROOT / "Snakefile"):
    """Its seconds, and the MiB of its largest process."""
    command = [sys.executable, "-m", "snakemake", "-s", file, "--cores", "1", *words]
    started = time.monotonic()
    with tempfile.TemporaryFile("w+") as output:
        child = subprocess.Popen([*command, "--configfile", "c.json"], stdout=output, stderr=output)
        _, status, usage = os.wait4(child.pid, 0)
        output.seek(0)
        assert not status, output.read()
    return time.monotonic() - started, usage.ru_maxrss / 1024


def report(name, cells, *words, **options):
    seconds, mib = zip(*(snakemake(*words, **options) for _ in range(RUNS)), strict=True)
    times = " ".join(f"{one:.1f}" for one in seconds)
    print(f"| {name} | {cells:,} | {times} | {max(mib):.0f} |", flush=True)


def fill_store():
    request = Request.of(load_matrix(ConfigArguments((Path("c.json"),))), [], with_matrix=True)
    store, inspection = request.matrix.store, Inspection(request)
    snakemake(str(store.path(request.cells[0])))
    real, noise = store.read(request.cells[0]), random.Random(0)
    for cell in request.cells[1:]:
        speed = {**real.metrics["throughput"], "value": noise.uniform(500, 600)}
        metrics = {**real.metrics, "throughput": speed}
        store.add(replace(real, cell=cell, spec=inspection.spec(cell), metrics=metrics))


if __name__ == "__main__":
    for seeds in (list(range(23)), list(range(230))):
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            axes = {"implementations": IMPLEMENTATIONS, "recipes": RECIPES, "seeds": seeds}
            Path("c.json").write_text(json.dumps({"device": "cpu", "rgb": axes}))
            Path("Bare").write_text(BARE.format(**axes))
            cells = len(IMPLEMENTATIONS) * len(RECIPES) * len(seeds)
            report("Dry run of a bare Snakefile", cells, "--dry-run", file="Bare")
            report("Dry run", cells, "--dry-run")
            fill_store()
            report("Resume with nothing to do", cells)
            report("`replot`", cells, "replot")
