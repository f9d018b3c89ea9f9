rule plot:
    """Draw the plots, write the page, and print the ranking."""
    input:
        bench.folder.plan_file,
        bench.tables,
    output:
        bench.report,
        touch(bench.folder.done_file("plot")),
    log:
        bench.log("plot"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        options=lambda wildcards: bench.publish_options,
    shell:
        "{params.job:q} plot --log={log:q} {params.options:q}"


rule replot:
    """Tables, plots, page and paper from whatever the results folder holds. Measures nothing."""
    log:
        bench.log("replot"),
    conda:
        bench.host_environment
    resources:
        machine=1,
    params:
        job=bench.job,
        options=lambda wildcards: [*bench.publish_options, bench.paper_option],
    shell:
        "{params.job:q} replot --log={log:q} {params.options:q}"
