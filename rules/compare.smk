rule compare:
    """Derive the tables from the results folder."""
    input:
        lambda wildcards: bench.measured(checkpoints),
    output:
        bench.tables,
        touch(bench.folder.done_file("compare")),
    log:
        bench.log("compare"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        options=lambda wildcards: bench.publish_options,
    shell:
        "{params.job:q} compare --log={log:q} {params.options:q}"


rule gate:
    """Judge the cells, and write the page. Snakemake would delete outputs when the verdict fails."""
    input:
        bench.folder.plan_file,
        bench.tables,
    log:
        bench.log("gate"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} gate --log={log:q} {params.request:q}"
