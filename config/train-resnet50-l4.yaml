# Each loader feeds ResNet-50, on one NVIDIA L4 with 16 cores. See docs/reference.md.

results: results-train-resnet50-l4
device: cuda
schedule: apart
accept: valid
timeout_seconds: 900

rgb:
  data: ~/datasets/ILSVRC2012_img_val.tar
  sha256: c7e06a6c0baccf06d8dbeb6577d71efff84673a5dbdd50633ab44f8ea0456ae0
  limit: null

  consumer: resnet50
  compile: true
  autocast: true
  dtype: float16

  implementations:
    [albumentationsx_cpu, pillow_cpu, torchvision_cpu, torchvision_nvjpeg, kornia_cpu, kornia_gpu, dali_gpu]
  recipes: [TrainFlip, TrainJitter, TrainErasing, TrainRandAugment]
  seeds: [137, 138, 139, 140, 141]
  batch: [128]
  workers: 15
  prefetch: 2
  warmup_batches: 10
  measured_batches: 150
