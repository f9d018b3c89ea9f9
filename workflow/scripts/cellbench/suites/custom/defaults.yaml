custom:
  recipes: {}  # Name → FILE.py:FUNCTION, or {command: …}
  params: {}  # Values for context.params. Text that reads as a number, true or false becomes that
  implementations: [python]  # Or your own, with backend: python
  seeds: [1, 2, 3]  # random, NumPy and torch are seeded with each
  batch: [1]  # Given to the function. It may hold one "N:OOM"

  warmup_steps: 2  # The fewest steps of the warm-up
  warmup_seconds: 0.1  # Its shortest time
  steps: 20  # The fewest steps of the window
  seconds: 1  # Its shortest time. In a pair, only if you set it
  threads: null  # By default the fastest physical cores

  max_batch: 1048576  # The ceiling of a search for the largest batch
  memory_cap_mib: 4096  # The memory of that search, on a CPU
  suites: []  # Files or folders of pytest's, asv's or pyperf's benchmarks
  discover: false  # Whether such files are also looked for, below the working folder
  select: null  # Which benchmarks to run, as pytest's -k says it
  longest_step_seconds: 15  # A suite's benchmark that takes longer is not measured
  requirements: []  # For each side with git, as --with
  python: null  # The same, as --python
  groups: []  # The same, as --group
  bisect: false  # Whether gate looks for each regression's commit. With faster, each improvement's
