"""Peak host memory of the 9ch, video and volume families, against the queue and the file count.

python benchmarks/memory_growth.py

Two seeds of each case. A batch in the queue holds `bytes` for each value of its samples.
"""

import json
import sys
import tempfile
from pathlib import Path

from workflow_runs import run_snakemake

FAMILIES = {  # an implementation, a batch, the fewer files, and the bytes of one sample
    "9ch": ("albumentationsx_cpu", 16, 20, 9 * 224**2 * 2),
    "video": ("albumentationsx_cpu", 2, 4, 3 * 16 * 224**2),
    "volume": ("albumentationsx_cpu", 2, 4, 96**3 * 2),
}


def peaks(family, **settings):
    """MiB of each seed, by family of the sweep and batch."""
    section = {"recipes": "Resize", "seeds": [1, 2], **settings}
    with tempfile.TemporaryDirectory() as folder:
        run = run_snakemake("all", {"device": "cpu", "families": family, family: section}, folder)
        if run.returncode:
            sys.exit(run.stderr)
        for path in sorted(Path(folder).glob("results/*/*/*/seed*/batch*.json")):
            record = json.loads(path.read_bytes())
            yield record["cell"], record["metrics"]["peak_host_memory"]["value"]


if __name__ == "__main__":
    for family, (implementation, batch, files, sample_bytes) in FAMILIES.items():
        print(f"{family}: a batch of {batch} is {batch * sample_bytes / 2**20:.1f} MiB")
        for settings in (
            {"limit": [files, 10 * files], "batch": batch},
            {"limit": files, "batch": 4 * batch, "seeds": 1},
        ):
            for cell, mib in peaks(family, implementations=implementation, **settings):
                print(
                    f"  {cell['family']} batch {cell['batch']} seed {cell['seed']}: {mib:.0f} MiB",
                    flush=True,
                )
