"""Runs the real workflow on the backend of known cost, in a folder of its own."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from cellbench import WORKFLOW_ROOT


def measure_known_cost(sample_seconds, stalls, **rgb):
    """The records of one implementation for each kind of stall, oldest first."""
    backend = f"{Path(__file__).with_name('known_cost.py').resolve()}:build"
    config = {
        "device": "cpu",
        "implementations": {
            stall: {"backend": backend, "env": {"SAMPLE_SECONDS": sample_seconds, "STALL": stall}}
            for stall in stalls
        },
        "rgb": {"implementations": stalls, "recipes": "Resize", **rgb},
    }
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.json").write_text(json.dumps(config))
        command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW_ROOT / "Snakefile"]
        command += ["--cores", "1", "--configfile", "config.json"]
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if run.returncode:
            sys.exit(run.stderr)
        paths = Path(folder).glob("results/rgb*/*/*/seed*/batch*.json")
        records = [json.loads(path.read_bytes()) for path in paths]
    return sorted(records, key=lambda record: record["provenance"]["time"])
