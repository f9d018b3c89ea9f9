hlo:
  registry: null
  root: .
  artifacts: []
  baseline: null

  workflow: presubmit
  recipes: all
  labels: []
  implementations: [jax]
  seeds: [1, 2, 3]

  repeats: 20
  threads: null
  hosts: null
  time_limit_minutes: {presubmit: 15, postsubmit: 20, scheduled: 30, manual: null}
