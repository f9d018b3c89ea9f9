training:
  recipes: {}
  implementations: [together, step, loader]
  seeds: [1]
  batch: [1]
  warmup_seconds: 1
  seconds: 3
  start_seconds: 600
  allow_write: []
  unguarded: false
  tune: false
  tune_seconds: 300
