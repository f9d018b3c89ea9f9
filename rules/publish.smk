rule compare:
    """Analyse the results folder, and write the tables."""
    input:
        lambda wildcards: bench.measured(checkpoints),
    output:
        touch(bench.marker("compare")),
    log:
        bench.log("compare"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} compare --log={log:q}"


rule plot:
    """Draw that analysis, write the page, and print the ranking."""
    input:
        bench.marker("compare"),
    output:
        touch(bench.marker("plot")),
    log:
        bench.log("plot"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} plot --log={log:q}"


rule gate:
    """Judge the cells, and write the tables and the page that show the verdict."""
    input:
        lambda wildcards: bench.measured(checkpoints),
        bench.markers_of_targets("compare", "plot"),
    output:
        touch(bench.marker("gate")),
    log:
        bench.log("gate"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} gate --log={log:q}"


rule finish:
    """End a run that publishes nothing: print its cells, or say why they failed."""
    input:
        lambda wildcards: bench.measured(checkpoints),
    output:
        touch(bench.marker("finish")),
    log:
        bench.log("finish"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} finish --log={log:q}"


rule replot:
    """Tables, plots, page and paper from whatever the results folder holds. Measures nothing."""
    log:
        bench.log("replot"),
    handover: True
    params:
        job=bench.job,
    shell:
        "{params.job:q} replot --log={log:q}"
