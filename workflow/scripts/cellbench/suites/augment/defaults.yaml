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
    include: []
    exclude: []
  limit: 1000
  format: null
  decoder: own
  page_cache: warm
  image_column: null
  dtype: float32
  search: false
  consumer: null
  compile: false
  autocast: false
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
