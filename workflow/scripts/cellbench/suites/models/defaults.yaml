dense:
  <<: &model
    data: null  # sample, public, a raw file or address, or a folder of prepared files
    sha256: null  # A raw file's checksum
    samples: null  # Training samples to generate, or to keep of a raw file

    implementations: [torch, jax]  # Also torch_compiled, opennn and your own
    # train- or infer-, with fp32, strict or bf16; all of those; or a study
    recipes: [train-fp32, infer-fp32]
    seeds: [0, 1, 2]  # The rounds

    epochs: 5  # Timed epochs of training
    repeats: 5  # Timed passes of inference
    threads: null  # For every engine. By default the fastest physical cores
    settle_seconds: 0  # A pause before each timed cell

    max_batch: 1048576  # The ceiling of a search for the largest batch
    memory_cap_mib: 4096  # The memory of that search, on a CPU
    quality_tolerance: 0.02  # The limit of the gate quality
    variation_limit: 0.03  # The limit of the gate variation

    launches: 5  # Timed launches in a startup cell
    quality_epochs: null  # Required by the quality study
    quality_seeds: [42, 43, 44, 45, 46]  # Its seeds
    quality_batch: 32  # Its batch size
    quality_rate: null  # Its rate for Adam. By default the family's
  batch: [1024]  # Batch sizes, and at most one "N:OOM"
  hidden: 1024  # The width of a layer
  layers: 2  # The hidden layers
  activation: relu  # Or tanh

cnn:
  <<: *model
  batch: [128]
  labels: null  # For ImageNet's archive: LOC_val_solution.csv, or each image's wnid on a line
  image_size: 224  # The side of an image
  classes: 1000  # The outputs
  width: 64  # The first stage's channels
  blocks: [3, 4, 6, 3]  # In each stage

transformer:
  <<: *model
  batch: [32]
  width: 512  # Of a layer
  layers: 6  # On each side
  vocabulary: 20000  # The tokens of each side
  max_tokens: 128  # The longest sentence

lstm:
  <<: *model
  batch: [256]
  hidden: 128
  past: 24  # The hours that it reads
