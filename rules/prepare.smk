rule prepare:
    """Put the data of the request in the cache."""
    output:
        bench.folder.data_file,
    log:
        bench.log("prepare"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        request=bench.request_options,
    shell:
        "{params.job:q} prepare --log={log:q} {params.request:q}"
