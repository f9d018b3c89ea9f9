# Each loader feeds a small model on a CPU. See docs/images.md.

results: results-train-cpu
device: cpu

rgb:
  consumer: shufflenet_v2_x0_5
  implementations: [pillow_cpu, torchvision_cpu, kornia_cpu]
  recipes: [TrainFlip, TrainJitter]
  seeds: [137, 138, 139]
  size: 96
  batch: [16]
  workers: 1
