# Snakemake reads a --configfile, with no limit on its size or aliases, before it reads the
# Snakefile. This template is the one place that runs earlier.
__use_yte__: true
__definitions__:
  - |
    import importlib.util
    if getattr(importlib.util.find_spec("cellbench"), "origin", None):
        from cellbench.jobs.snakefile import check_config_files
        check_config_files()

# A failed cell costs only itself.
keep-going: true
# The store writes atomically, so nothing is ever incomplete, and Snakemake must not clean up.
keep-incomplete: true
rerun-incomplete: true
rerun-triggers: [mtime]
drop-metadata: true
# cellbench's own locks leave nothing stale after kill -9.
nolock: true
scheduler: greedy
