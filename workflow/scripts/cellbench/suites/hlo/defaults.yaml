hlo:
  registry: null  # A registry file. By default the shipped one, unless there are artifacts
  root: .  # Where a registry's paths start
  artifacts: []  # Files or dump folders to run with no registry
  baseline: null  # A baseline file, or a folder of the three

  workflow: presubmit  # Or postsubmit, scheduled, manual, or a list
  recipes: all  # Benchmarks by name or config_id
  labels: []  # Benchmarks by label
  implementations: [jax]  # Or your own, with backend: jax
  seeds: [1, 2, 3]  # Each is a process with its own inputs

  repeats: 20  # Timed runs, where a target has no --num_repeats
  threads: null  # The cores of a CPU cell. By default the fastest physical ones
  hosts: null  # local runs a target's several hosts on this machine; slurm, in your own allocation
  time_limit_minutes: {presubmit: 15, postsubmit: 20, scheduled: 30, manual: null}  # For a cell
