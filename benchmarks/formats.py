"""The cost of packing, and the printed code's speed beside its cell's. See docs/formats.md.

.venv/bin/python benchmarks/formats.py packing|code
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.analysis.intervals import mean_ratio
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.data.pack import ensure_pack

ROUNDS = 5
LIBRARIES = ["pillow_cpu", "torchvision_cpu", "kornia_cpu", "albumentationsx_cpu", "dali_cpu"]
RGB = {
    "recipes": "RandomResizedCrop",
    "batch": 16,
    "measured_batches": 50,
    "implementations": LIBRARIES,
}


def pack_once(name, count):
    """The sample's files, over and over."""
    dataset = load_matrix(ConfigArguments((), ("device=cpu",))).family("rgb").prepare()
    some = read_manifest(dataset.manifest).files
    with tempfile.TemporaryDirectory() as folder:
        ensure_pack(name, some[:16], Path(folder), 2)  # which imports its library
        files = [replace(some[at % len(some)], label=at) for at in range(int(count))]
        started = time.monotonic()
        ensure_pack(name, files, Path(folder), 2)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{name}, {count} files: {time.monotonic() - started:.1f} s, {peak_mib:.0f} MiB")


def packing():
    for name in ("webdataset", "parquet", "litdata"):
        for count in ("3000", "30000"):
            command = [sys.executable, __file__, "pack_once", name, count]
            subprocess.run(command, check=True, stderr=subprocess.DEVNULL)


def code():
    """In each round the cells run apart, and then their printed files, in the same order."""
    ratios = {name: [] for name in LIBRARIES}
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(ROUNDS):
            rgb = f"rgb={json.dumps({**RGB, 'seeds': seed})}"
            command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW_ROOT / "Snakefile", "-c1"]
            cells = [
                f"results/rgb/{name}/RandomResizedCrop/seed{seed}/batch16.json"
                for name in LIBRARIES
            ]
            command += [*cells, "--config", "device=cpu", "schedule=apart", rgb]
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
            for name, cell in zip(LIBRARIES, cells, strict=True):
                printer = [Path(sys.executable).with_name("cellbench"), "code", cell]
                Path(folder, "printed.py").write_bytes(subprocess.check_output(printer, cwd=folder))
                printed = subprocess.check_output([sys.executable, "printed.py"], cwd=folder)
                rate = json.loads(Path(folder, cell).read_bytes())["metrics"]["throughput"]["value"]
                ratios[name].append(float(printed.split()[-2]) / rate)
    for name, own in ratios.items():
        print(name, *(f"{ratio - 1:+.1%}" for ratio in mean_ratio(own)), [round(r, 2) for r in own])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
