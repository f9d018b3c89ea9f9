"""Stands for `snakemake` or `cellbench` in the manual's examples, and starts the real one.

python shrink.py REAL_COMMAND WORDS...

A run gets small defaults below its own config files, and tiny settings above them. What needs a
GPU, a cluster or a VM becomes a dry run.
"""

import itertools
import os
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
        words[at : at + len(own)] = [os.environ["BELOW"], *own, os.environ["ABOVE"]]
    os.execv(real, [real, *words])
