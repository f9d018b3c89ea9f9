localrules:
    prepare,
    environment,
    build,
    validate,
    compare,
    plot,
    replot,
    gate,


rule validate:
    """Make the checks that hold anywhere, and share the cells out. Each node checks the rest."""
    input:
        bench.folder.data_file,
        bench.build_files,
    output:
        bench.folder.plan_file,
    log:
        bench.log("validate"),
    conda:
        bench.host_environment
    params:
        job=bench.job,
        targets=bench.target_options,
        request=bench.request_options,
    shell:
        "{params.job:q} plan_shares --log={log:q} {params.targets:q} {params.request:q}"


rule share:
    """One cluster job. It has a node to itself, and no cell among its outputs."""
    input:
        f"{{run}}/{bench.folder.plan_file.name}",
    output:
        "{run}/shares/{share}.done",
    log:
        "{run}/shares/{share}.log",
    conda:
        bench.host_environment
    resources:
        gpu=bench.gpus,
        nodes=1,
        cpus_per_task=-1,  # all that the node has
        slurm_extra="--exclusive",
    params:
        job=bench.job,
        file="{run}/shares/{share}.json",
    shell:
        "{params.job:q} share {params.file:q} > {log:q} 2>&1"


rule preflight:
    input:
        lambda wildcards: bench.measured(checkpoints),
