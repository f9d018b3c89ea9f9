# The defaults. Put what differs in a file of your own, and give it with --configfile.
# docs/config.md explains every key.

results: results
cache: ~/.cache/cellbench
device: auto
accept: diagnostic
on_stale: stop
busy_limit: 0.03
timeout_seconds: 120

families: [rgb]
implementations: {}

rgb:
  data: sample
  sha256: null
  limit: 1000
  selection: random

  implementations: [pillow_cpu, torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  seeds: [137, 138, 139]
  batch: [32]

  workers: 2
  prefetch: 2
  consumer_threads: 1
  start_method: auto
  warmup_batches: null
  measured_batches: null

  size: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]

  model_rate: null
