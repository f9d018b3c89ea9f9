custom:
  recipes: {}
  params: {}
  implementations: [python]
  seeds: [1, 2, 3]
  batch: [1]

  warmup_steps: 2
  warmup_seconds: 0.1
  steps: 20
  seconds: 1
  threads: null

  max_batch: 1048576
  memory_cap_mib: 4096
  suites: []
  discover: false
  select: null
  longest_step_seconds: 15
  requirements: []
  python: null
  groups: []
  bisect: false
