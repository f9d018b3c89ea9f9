rule prepare:
    """Put the data of the request in the cache."""
    output:
        touch(bench.marker("prepare")),
    log:
        bench.log("prepare"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} prepare --log={log:q}"


rule environment:
    """Under --sdm conda, note where Snakemake has built a backend's environment."""
    output:
        touch(bench.marker("environments/{name}")),
    log:
        bench.log("environments/{name}"),
    localrule: True
    conda:
        bench.environment_file
    params:
        job=bench.job,
    shell:
        "{params.job:q} environment --name={wildcards.name:q} --log={log:q}"


rule build:
    """Compile, export and install what the implementations need, in the cache."""
    input:
        bench.before_build,
    output:
        touch(bench.marker("build")),
    log:
        bench.log("build"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} build --log={log:q}"


checkpoint validate:
    """Check the machine and the stored cells, try each row once, and list the cells due."""
    input:
        bench.prepared,
    output:
        touch(bench.marker("validate")),
    log:
        bench.log("validate"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} validate --log={log:q}"
