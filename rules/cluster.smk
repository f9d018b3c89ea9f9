rule cluster_job:
    """Runs the local workflow for some of the cells, on nodes that it has to itself."""
    input:
        "{run}/validate.done",
    output:
        touch("{run}/cluster_jobs/{name}.done"),
    log:
        "{run}/cluster_jobs/{name}.log",
    resources:
        gpu=bench.gpus,
        nodes=bench.nodes,
        tasks=bench.tasks,
        tasks_per_gpu=0,  # no request
        mpi=bench.launcher,
        cpus_per_task=-1,  # all that the node has
        slurm_extra="--exclusive",
    params:
        job=bench.job,
    shell:
        "{params.job:q} cluster_job --name={wildcards.name:q} > {log:q} 2>&1"
