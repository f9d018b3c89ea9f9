# Before it reads the Snakefile, Snakemake can stop on a --configfile, or on a home that cannot be
# written. This template is the one place that runs earlier. Without it, only messages are worse,
# and a gate with such a --configfile cannot withdraw its verdict.
__use_yte__: true
__definitions__:
  - |
    import importlib.util
    if getattr(importlib.util.find_spec("cellbench"), "origin", None):
        from cellbench.jobs.snakefile import before_snakefile
        before_snakefile()

# A failed cluster job costs only its own cells.
keep-going: true
# Every output is a marker that is new in each run, so there is nothing to remember.
rerun-triggers: [mtime]
drop-metadata: true
# cellbench's own locks leave nothing stale after kill -9.
nolock: true
scheduler: greedy
