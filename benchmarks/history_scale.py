"""How long `cellbench history --add` takes on a long history.

python benchmarks/history_scale.py [BENCHMARKS [RUNS]]
"""

import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from cellbench.analysis.history import add_run, read_history
from cellbench.analysis.results import load_folder
from cellbench.core.cell import Cell
from cellbench.storage.record_file import read_record
from cellbench.storage.store import Store

# An XLA program's cell has four readings on a CPU, each of which is a series.
CELL = next(Path(__file__).parents[1].glob("tests/released/format1_suites/hlo/*/*/*/*.json"))
SEEDS = 3


def write_history(store, file, runs):
    """With 2% noise. Every tenth benchmark gets 10% slower half way."""
    add_run(file, load_folder(store), "first")
    one, random = read_history(file), np.random.default_rng(0)
    rows = pd.concat([one] * runs, ignore_index=True)
    rows["run"] = np.repeat(range(runs), len(one))
    rows["label"] = "v" + rows["run"].astype(str)
    cells = rows.groupby(["run", "checksum"]).ngroup().to_numpy()
    checksums = np.array([random.bytes(32).hex() for _ in range(cells.max() + 1)], object)
    rows["checksum"] = checksums[cells]
    is_slower = rows["benchmark"].str.contains("0/") & (rows["run"] < runs // 2)
    rows["value"] *= random.normal(1, 0.02, len(rows)) / np.where(is_slower, 1.1, 1)
    rows.to_parquet(file, index=False)
    return len(rows)


def main(benchmarks=100, runs=1000):
    with tempfile.TemporaryDirectory() as folder:
        store, file = Store(Path(folder, "results")), Path(folder, "history.parquet")
        record = read_record(CELL)
        for number in range(benchmarks):
            for seed in range(SEEDS):
                store.add(replace(record, cell=Cell("hlo", "jax", f"program{number}", seed, 1)))
        count = write_history(store, file, runs)
        command = ["cellbench", "history", file, "--add", store.root, "--label", "latest"]
        started = time.perf_counter()
        lines = subprocess.check_output(command, text=True).splitlines()
        seconds = time.perf_counter() - started
    print(f"{benchmarks} benchmarks × {runs:,} runs, {count:,} rows: {seconds:.1f} s. {lines[-1]}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
