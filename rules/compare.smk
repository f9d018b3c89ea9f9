rule compare:
    """Derive the tables from the results folder."""
    input:
        bench.folder.plan_file,
        lambda wildcards: bench.cells_due(checkpoints),
        bench.limit_files,
        bench.seeds_files,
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


rule gate:
    """Judge the cells. The verdict is no output, as Snakemake would delete one that fails."""
    input:
        bench.folder.plan_file,
        bench.report,
    log:
        bench.log("gate"),
    conda:
        "../envs/cellbench.yaml"
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} gate --log={log:q} {params.request:q}"
