# Every CPU implementation, on six recipes that all libraries share. Needs: make install-all

results: results-rgb-cpu
device: cpu

rgb:
  implementations: [albumentationsx_cpu, pillow_cpu, torchvision_cpu, kornia_cpu, dali_cpu]
  recipes: [Resize, RandomResizedCrop, HorizontalFlip, Rotate, GaussianBlur, Brightness]
