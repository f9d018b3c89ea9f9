rule compare:
    """Derive the tables from the results folder."""
    input:
        bench.folder.plan_file,
        lambda wildcards: bench.cells_due(checkpoints),
    output:
        bench.tables,
    log:
        bench.log("compare"),
    conda:
        "../envs/cellbench.yaml"
    resources:
        machine=1,
    params:
        job=bench.job,
        options=lambda wildcards: bench.publish_options,
    shell:
        "{params.job:q} compare --log={log:q} {params.options:q}"
