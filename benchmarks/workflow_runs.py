"""Runs the real workflow in a folder of its own."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cellbench import WORKFLOW_ROOT

WORKLOADS = {
    name: f"{Path(__file__).with_name('workloads.py').resolve()}:{name}"
    for name in ("arithmetic", "serialise", "search", "matmul")
}


def measure_known_cost(sample_seconds, stalls, **rgb):
    """The records of one implementation for each kind of stall, oldest first."""
    backend = f"{Path(__file__).with_name('known_cost.py').resolve()}:build"
    config = {
        "device": "cpu",
        "schedule": "apart",
        "implementations": {
            stall: {"backend": backend, "env": {"SAMPLE_SECONDS": sample_seconds, "STALL": stall}}
            for stall in stalls
        },
        "rgb": {"implementations": stalls, "recipes": "Resize", **rgb},
    }
    with tempfile.TemporaryDirectory() as folder:
        run = run_snakemake("all", config, folder)
        if run.returncode:
            sys.exit(run.stderr)
        paths = Path(folder).glob("results/rgb*/*/*/seed*/batch*.json")
        records = [json.loads(path.read_bytes()) for path in paths]
    return sorted(records, key=lambda record: record["provenance"]["time"])


def run_gate(config):
    """The verdict's checks, and the seconds that the whole command took."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.monotonic()
        run = run_snakemake("gate", {"device": "cpu", **config}, folder)
        seconds = time.monotonic() - started
        if "Verdict:" not in run.stdout:
            sys.exit(run.stderr)
        return json.loads(Path(folder, "results/verdict.json").read_bytes())["checks"], seconds


def run_snakemake(target, config, folder):
    Path(folder, "config.json").write_text(json.dumps(config))
    command = [sys.executable, "-m", "snakemake", "-s", WORKFLOW_ROOT / "Snakefile"]
    command += ["--cores", "1", target, "--configfile", "config.json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)
