training:
  recipes: {}  # Name → {command, loader}, or FILE.py:FUNCTION. A shell reads the command
  # The script as it is, the model alone, the loader alone
  implementations: [together, step, loader]
  seeds: [1]  # Given to a function. For a command, each is only a fresh start
  batch: [1]  # Given to a function
  warmup_seconds: 1  # The shortest warm-up
  seconds: 3  # The shortest time of the script's own steps
  start_seconds: 600  # The longest wait for training to begin
  allow_write: []  # The places that the script may really change
  unguarded: false  # Whether it may change any
  tune: false  # Whether to try other settings
  tune_seconds: 300  # For how long, in each recipe
