# A modern ImageNet recipe for training, and its recipe for validation.
results: results-imagenet-modern
rgb:
  implementations: [torchvision_cpu, torchvision_gpu, kornia_cpu, kornia_gpu, pillow_cpu]
  recipes:
    - Training:
        - RandomResizedCrop: {area: [0.08, 1], interpolation: bicubic, antialias: true}
        - HorizontalFlip: {p: 0.5}
        - RandAugment: {operations: 2, magnitude: 9}
        - Erasing: {p: 0.25}
        - Mixup: {alpha: 0.8, p: 0.5}
        - CutMix: {alpha: 1, p: 0.5}
    - Validation:
        - SmallestMaxSize: {pixels: 256, interpolation: bicubic, antialias: true}
        - CenterCrop
