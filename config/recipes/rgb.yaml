# Each recipe is a chain of operations, to which Normalize and ToTensor are added on the device.
# docs/recipes.md gives the meaning of each operation and its parameters.

Resize:
  - Resize: {antialias: false}
RandomCrop224: [RandomCrop]
RandomResizedCrop:
  - RandomResizedCrop: {area: [0.08, 1], ratio: [0.75, 1.3333], antialias: false}
HorizontalFlip: [RandomCrop, HorizontalFlip]
VerticalFlip: [RandomCrop, VerticalFlip]
Rotate: [RandomCrop, Rotate: {degrees: [-45, 45]}]
Affine: [RandomCrop, Affine: {degrees: 25, shift: [9, 9], scale: 2, shear: [10, 15]}]
GaussianBlur: [RandomCrop, GaussianBlur: {sigma: 2, kernel: 5}]
Equalize: [RandomCrop, Equalize]
Brightness: [RandomCrop, Brightness: {factor: 1.2}]
Contrast: [RandomCrop, Contrast: {factor: 1.2}]
