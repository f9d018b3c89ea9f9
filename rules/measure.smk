rule measure:
    """Measure one missing cell. update() keeps Snakemake from deleting one that has appeared."""
    input:
        bench.checks_file,
    output:
        update(bench.cell_pattern),
    log:
        bench.cell_log_pattern,
    priority: bench.priority
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        run=lambda wildcards: bench.folder.path,
    shell:
        "{params.job:q} measure --run={params.run:q} --cell={output:q}"


rule search:
    """Find the largest batch that fits. Its attempts go through the store, as cells."""
    input:
        bench.checks_file,
        lambda wildcards: bench.cells_due(checkpoints, wildcards.first),
    output:
        bench.limit_pattern,
    log:
        f"{bench.limit_pattern}.log",
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        run=lambda wildcards: bench.folder.path,
    shell:
        "{params.job:q} search --run={params.run:q} --cell={wildcards.first:q} --log={log:q}"


rule add_seeds:
    """Measure more pair cells, until each comparison is decided or its time is spent."""
    input:
        bench.checks_file,
        lambda wildcards: bench.cells_due(checkpoints),
    output:
        bench.folder.seeds_file,
    log:
        bench.log("add_seeds"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        run=lambda wildcards: bench.folder.path,
    shell:
        "{params.job:q} add_seeds --run={params.run:q} --log={log:q}"
