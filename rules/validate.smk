checkpoint validate:
    """Check the machine and every stored cell of the request, and list the cells to measure."""
    input:
        bench.folder.data_file,
        bench.build_files,
    output:
        bench.folder.plan_file,
    log:
        bench.log("validate"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} validate --log={log:q} {params.request:q}"


rule preflight:
    """Try one batch of each pair, and check its output contract and the same_work gate."""
    input:
        bench.folder.plan_file,
    output:
        bench.folder.preflight_file,
    log:
        bench.log("preflight"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} preflight --log={log:q} {params.request:q}"
