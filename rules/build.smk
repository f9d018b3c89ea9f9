rule build:
    """Compile the implementations that give a CMake source, in the cache."""
    output:
        bench.folder.build_file,
    log:
        bench.log("build"),
    conda:
        "../envs/cellbench.yaml"
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} build --log={log:q} {params.request:q}"
