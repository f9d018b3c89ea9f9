# The whole RGB matrix, for publication, on one NVIDIA L4 with 16 cores. See docs/reference.md.

results: results-rgb-l4
device: cuda
schedule: apart
accept: valid
timeout_seconds: 900  # a worker can take minutes over 256 images of the slowest recipes

rgb:
  data: ~/datasets/ILSVRC2012_img_val.tar
  sha256: c7e06a6c0baccf06d8dbeb6577d71efff84673a5dbdd50633ab44f8ea0456ae0
  limit: null

  implementations:
    - albumentationsx_cpu
    - pillow_cpu
    - torchvision_cpu
    - torchvision_nvjpeg
    - kornia_cpu
    - kornia_gpu
    - dali_gpu
  recipes: all
  seeds: [137, 138, 139, 140, 141]
  batch: [256]
  workers: 15
  prefetch: 2
  warmup_batches: 30
  measured_batches: 100
  dtype: float16
