# cellbench: prepare, build → validate → preflight → measure → compare → plot. See docs/architecture.md.

import sys
from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")
sys.path.insert(0, str(Path(workflow.basedir, "workflow", "scripts")))

from cellbench.jobs.snakefile import Run

bench = Run(workflow)

# Every job takes the machine, so nothing starts beside a measurement, whatever --cores says.
workflow.register_resource("machine", 1)


include: "rules/prepare.smk"
include: "rules/build.smk"
include: "rules/compare.smk"
include: "rules/plot.smk"


if bench.is_on_cluster:

    include: "rules/cluster.smk"

else:

    include: "rules/validate.smk"
    include: "rules/measure.smk"


rule all:
    default_target: True
    input:
        lambda wildcards: bench.goal(checkpoints),


for target in bench.derived_targets:

    rule:
        name:
            target
        input:
            lambda wildcards: bench.goal(checkpoints),


for target in bench.cell_targets:

    rule:
        name:
            target
        input:
            bench.folder.plan_file,
            lambda wildcards, target=target: bench.cells_due(checkpoints, target),


onstart:
    bench.on_start()


onsuccess:
    bench.on_success()


onerror:
    bench.on_error()
