"""The cost of packing.

.venv/bin/python benchmarks/formats.py packing
"""

import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.data.pack import ensure_pack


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


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
