rule environment:
    """Under --sdm conda, note where Snakemake has built a backend's environment."""
    output:
        bench.environment_pattern,
    log:
        f"{bench.environment_pattern}.log",
    conda:
        "../envs/{name}.yaml"
    resources:
        machine=1,
    params:
        job=bench.job,
    shell:
        "{params.job:q} environment --output={output:q} --log={log:q}"


rule build:
    """Compile the implementations that give a CMake source, in the cache."""
    input:
        bench.environment_files,
    output:
        bench.folder.build_file,
    log:
        bench.log("build"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} build --log={log:q} {params.request:q}"
