rule cluster_job:
    """Runs the local workflow for some of the cells, on a node that it has to itself."""
    input:
        "{run}/validate.done",
    output:
        touch("{run}/cluster_jobs/{name}.done"),
    log:
        "{run}/cluster_jobs/{name}.log",
    resources:
        gpu=bench.gpus,
        nodes=1,
        cpus_per_task=-1,  # all that the node has
        slurm_extra="--exclusive",
    params:
        job=bench.job,
    shell:
        "{params.job:q} cluster_job --name={wildcards.name:q} > {log:q} 2>&1"
