# More recipes for rgb. `all` leaves them out.
RandomAffine:
  - RandomCrop
  - RandomAffine: {degrees: [-15, 15], scale: 1, shift_x: 0, shift_y: 0, shear_x: 0, shear_y: 0}
RandomGaussianBlur: [RandomCrop, RandomGaussianBlur: {sigma: [0.1, 2], kernel: 5}]
RandAugment: [RandomCrop, RandAugment: {operations: 2, magnitude: 9}]
TrivialAugment: [RandomCrop, TrivialAugment]
Mixup: [RandomCrop, Mixup: {alpha: 0.2}]
CutMix: [RandomCrop, CutMix: {alpha: 1}]

# What `cellbench images` measures unless it is told otherwise.
CropAndFlip:
  - RandomResizedCrop: {area: [0.08, 1], ratio: [0.75, 1.3333], antialias: true, interpolation: bilinear}
  - HorizontalFlip: {p: 0.5}

# Those with which the Albumentations team's benchmark feeds a training step.
TrainFlip:
  - &crop {RandomResizedCrop: {area: [0.08, 1], ratio: [0.75, 1.3333], antialias: false, interpolation: bilinear}}
  - HorizontalFlip
TrainJitter:
  - *crop
  - HorizontalFlip
  - &jitter {ColorJitter: {brightness: [0.5, 1.5], contrast: [0, 2.5], saturation: [0, 2.5], hue: [-180, 180]}}
TrainErasing: [*crop, HorizontalFlip, *jitter, Erasing: {area: [0.02, 0.33], ratio: [0.3, 3.3]}]
TrainRandAugment: [*crop, HorizontalFlip, RandAugment: {operations: 2, magnitude: 9}]
