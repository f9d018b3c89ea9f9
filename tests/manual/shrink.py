"""Stands for `snakemake` or `cellbench` in the manual's examples, and starts the real one.

python shrink.py REAL_COMMAND WORDS...

A run gets small defaults below its own config files, and tiny settings above them. What needs a
GPU, a cluster or a VM becomes a dry run. A verdict rests on timings, so any verdict will do.
"""

import itertools
import os
import subprocess
import sys

if __name__ == "__main__":
    real, *words = sys.argv[1:]
    is_snakemake = real.endswith("snakemake")
    if "config/rgb-l4.yaml" in words:
        dry = {"check": "--anywhere", "status": "--anywhere", "launch": "--dry-run"}
        words.append("--dry-run" if is_snakemake else dry[words[0]])
    elif is_snakemake or words[0] in ("check", "status", "retire", "baseline"):
        words += [] if "--configfile" in words else ["--configfile"]
        at = words.index("--configfile") + 1
        own = list(itertools.takewhile(lambda word: not word.startswith("-"), words[at:]))
        above = ["ABOVE", *(["ABOVE_PRESETS"] if own and own[0].startswith("config/") else [])]
        words[at : at + len(own)] = [os.environ["BELOW"], *own, *map(os.environ.get, above)]
    done = subprocess.run([real, *words], stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    sys.stdout.buffer.write(done.stdout)
    sys.exit(0 if b"cellbench: the verdict is" in done.stdout else done.returncode)
