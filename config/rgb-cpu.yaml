# Every CPU implementation, on the recipes that all libraries share. Needs: make install-all

results: results-rgb-cpu
device: cpu

rgb:
  implementations: [albumentationsx_cpu, pillow_cpu, torchvision_cpu, kornia_cpu, dali_cpu]
  recipes:
    - Resize
    - RandomCrop224
    - RandomResizedCrop
    - HorizontalFlip
    - VerticalFlip
    - Rotate
    - Affine
    - GaussianBlur
    - Equalize
    - Brightness
    - Contrast
