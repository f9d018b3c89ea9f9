# The recipes of the volume family, in the form of rgb.yaml. docs/tables.md gives their meaning.

RandomCrop96: [RandomCrop]
Resize:
  - Resize: {antialias: false, interpolation: bilinear}
Pad: [Pad: {pixels: 10}, RandomCrop]
Flip: [RandomCrop, Flip3D: {axis: 0}]
RandomRotate90: [RandomCrop, Rotate90: {turns: [0, 3]}]
Affine: [RandomCrop, Affine3D: {degrees: [-30, 20], scale: [1.2, 1.2]}]
GaussianBlur: [RandomCrop, GaussianBlur3D: {sigma: [1, 1]}]
GaussianNoise: [RandomCrop, GaussianNoise: {std: [0.1, 0.1]}]
RandomGamma: [RandomCrop, Gamma: {exponent: [0.7, 1.5]}]
Brightness: [RandomCrop, Brightness: {factor: [0.8, 1.2]}]
CoarseDropout: [RandomCrop, Dropout3D: {side: 0.25}]
