# The defaults. Put what differs in a file of your own, and give it with --configfile.
# docs/reference.md explains every key.

results: results
cache: ~/.cache/cellbench
device: auto
accept: diagnostic
on_stale: stop
busy_limit: 0.03
timeout_seconds: 120
lock_clocks: null

families: [rgb]
implementations: {}
compare: []

history: null
paper: {families: [], implementations: [], recipes: []}

cloud:
  project: null
  zones: []
  machine_type: g2-standard-16
  spot: false
  image: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2404-nvidia-580
  disk_gb: 200
  network: global/networks/default
  service_account: default
  max_hours: 24
  label: null
  pip: []

rgb:
  <<: &loader
    data: sample
    sha256: null
    selection: random
    seeds: [137, 138, 139]

    workers: 2
    prefetch: 2
    consumer_threads: 1
    start_method: auto
    warmup_batches: null
    measured_batches: null

    model_rate: null
  limit: 1000
  implementations: [pillow_cpu, torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  batch: [32]
  size: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]

9ch:
  <<: *loader
  limit: 200
  implementations: [torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  batch: [16]
  size: 224
  mean: 0.5
  std: 0.25
  channels: 9
  bands: auto

video:
  <<: *loader
  limit: 40
  implementations: [torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu]
  recipes: [Resize, HorizontalFlip, Rotate]
  batch: [2]
  size: 224
  mean: [0.485, 0.456, 0.406]
  std: [0.229, 0.224, 0.225]
  frames: 16

volume:
  <<: *loader
  limit: 20
  implementations: [monai_cpu, monai_gpu, torchio_cpu]
  recipes: [Flip, Affine, GaussianBlur]
  batch: [2]
  size: 96
  mean: 0.5
  std: 0.25
  value_range: []

dense:
  <<: &model
    data: null
    sha256: null
    samples: null

    implementations: [torch, jax]
    recipes: [train-fp32, infer-fp32]
    seeds: [0, 1, 2]

    epochs: 5
    repeats: 5
    threads: null
    settle_seconds: 0

    max_batch: 1048576
    memory_cap_mib: 4096
    quality_tolerance: 0.02
    variation_limit: 0.03

    launches: 5
    quality_epochs: null
    quality_seeds: [42, 43, 44, 45, 46]
    quality_batch: 32
    quality_rate: null
  batch: [1024]
  hidden: 1024
  layers: 2
  activation: relu

cnn:
  <<: *model
  batch: [128]
  labels: null
  image_size: 224
  classes: 1000
  width: 64
  blocks: [3, 4, 6, 3]

transformer:
  <<: *model
  batch: [32]
  width: 512
  layers: 6
  vocabulary: 20000
  max_tokens: 128

lstm:
  <<: *model
  batch: [256]
  hidden: 128
  past: 24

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
  time_limit_minutes: {presubmit: 15, postsubmit: 20, scheduled: 30, manual: null}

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
