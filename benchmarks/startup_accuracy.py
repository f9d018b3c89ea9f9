"""Whether startup reads a wait of 300 ms before the first prediction, and not one of 1 s after it.

python benchmarks/startup_accuracy.py
"""

import json
import statistics
import sys
import tempfile
from pathlib import Path

from workflow_runs import run_snakemake

APPLICATION = """#!{python} -S
import json, time
main_ns = time.monotonic_ns()
time.sleep({before})
told = dict(device="cpu", precision="fp32", parameters=20353, output_values=2, first=0.5)
print("STARTUP_READY", json.dumps(dict(told, main_ns=main_ns, ready_ns=time.monotonic_ns())))
time.sleep({after})
"""
WAITS = {"prompt": (0, 0), "waiting": (0.3, 1)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for name, (before, after) in WAITS.items():
            path = Path(folder, name)
            path.write_text(APPLICATION.format(python=sys.executable, before=before, after=after))
            path.chmod(0o755)
        config = {
            "device": "cpu",
            "families": "dense",
            "implementations": {name: {"backend": "driver", "binary": name} for name in WAITS},
            "dense": {"implementations": list(WAITS), "recipes": "startup-fp32", "launches": 3},
        }
        run = run_snakemake("all", config, folder)
        print(run.stdout or run.stderr)
        launches = {name: [] for name in WAITS}
        for path in sorted(Path(folder).glob("results/dense/*/*/seed*/*.json")):
            times = json.loads(path.read_bytes())["samples"]["startup_ms"]
            print(path.parts[-4], *(f"{ms:.1f}" for ms in times))
            launches[path.parts[-4]] += times
        prompt, waiting = map(statistics.median, launches.values())
        print(f"The medians differ by {waiting - prompt:.1f} ms")
        sys.exit(abs(waiting - prompt - 300) > 20)
