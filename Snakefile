# cellbench: prepare, build → validate → measure → compare → plot. See docs/contributing.md.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.basedir, "workflow", "scripts")))

from cellbench.jobs.snakefile import Run

bench = Run(workflow)


# `handover` keeps a job on this host and gives it all the cores. So jobs run one at a time, and
# cells in their order, whatever --cores says.
include: "rules/plan.smk"
include: "rules/cluster.smk" if bench.is_on_cluster else "rules/measure.smk"
include: "rules/publish.smk"


rule all:
    default_target: True
    input:
        bench.goal,


# A path names a rule with no output, so there is nothing that Snakemake could delete.
for target in bench.other_targets:

    rule:
        name:
            target
        input:
            bench.goal,


onstart:
    bench.on_start()


onerror:
    bench.name_unfinished_cluster_jobs()
