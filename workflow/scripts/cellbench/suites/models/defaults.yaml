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
