# Each recipe is a chain of operations, to which Normalize and ToTensor are added on the device.
# docs/tables.md gives the meaning of each operation. The first use of an operation here sets its
# defaults for your own recipes.
#
# They are those of the Albumentations team's benchmark. These differ, so that libraries agree:
#   Resize, RandomResizedCrop   No antialiasing: the libraries' defaults differ by up to 6 levels.
#   Affine                      One fixed matrix: libraries drew the angle, or dropped the shear.
#   Brightness, Contrast, Saturation, Sharpen   Pillow's formulas, at a fixed factor.
#   Solarize, Posterize, JpegCompression        Fixed: Kornia draws from a single number.
#   Blur                        5×5: Pillow's radius 5 is 11×11.
#   Erasing                     AlbumentationsX gets only the ratios at which the largest area fits.
#   Elastic                     About 0.74 pixels of displacement, which AlbumentationsX can match.
#   UnsharpMask                 A sigma, not a drawn kernel: Pillow has no kernel size.
#   ColorJiggle                 The ColorJitter operation: Kornia's own has other formulas.
#   Every crop                  A small image is centred on black.

Resize:
  - Resize: {antialias: false, interpolation: bilinear}
RandomCrop224: [RandomCrop]
RandomResizedCrop:
  - RandomResizedCrop: {area: [0.08, 1], ratio: [0.75, 1.3333], antialias: false, interpolation: bilinear}
HorizontalFlip: [RandomCrop, HorizontalFlip]
VerticalFlip: [RandomCrop, VerticalFlip]
Pad: [Pad: {pixels: 10}, RandomCrop]
Rotate: [RandomCrop, Rotate: {degrees: [-45, 45]}]
Affine:
  - RandomCrop
  - Affine: {degrees: [25, 25], shift: [[9, 9], [9, 9]], scale: 2, shear: [[10, 10], [15, 15]]}
Perspective: [RandomCrop, Perspective: {scale: 0.1}]
Elastic: [RandomCrop, Elastic: {alpha: 32, sigma: 5}]
ColorJitter:
  - RandomCrop
  - ColorJitter: {brightness: [0.5, 1.5], contrast: [0, 2.5], saturation: [0, 2.5], hue: [-180, 180]}
ChannelShuffle: [RandomCrop, ChannelShuffle]
Grayscale: [RandomCrop, Grayscale]
RGBShift: [RandomCrop, RGBShift: {levels: 100}]
GaussianBlur: [RandomCrop, GaussianBlur: {sigma: 2, kernel: 5}]
GaussianNoise: [RandomCrop, GaussianNoise: {std: 0.44}]
Invert: [RandomCrop, Invert]
Posterize: [RandomCrop, Posterize: {bits: 4}]
Solarize: [RandomCrop, Solarize: {level: 128}]
Sharpen: [RandomCrop, Sharpen: {factor: 2}]
AutoContrast: [RandomCrop, AutoContrast]
Equalize: [RandomCrop, Equalize]
Erasing: [RandomCrop, Erasing: {area: [0.02, 0.33], ratio: [0.3, 3.3]}]
JpegCompression: [RandomCrop, JpegCompression: {quality: 50}]
RandomGamma: [RandomCrop, Gamma: {exponent: [1.2, 1.2]}]
PlankianJitter: [RandomCrop, PlanckianJitter]
MedianBlur: [RandomCrop, MedianBlur: {kernel: 5}]
MotionBlur: [RandomCrop, MotionBlur: {kernel: 5, degrees: [0, 360], direction: [-1, 1]}]
CLAHE: [RandomCrop, CLAHE: {clip: [1, 4], tiles: 8}]
Brightness: [RandomCrop, Brightness: {factor: [1.2, 1.2]}]
Contrast: [RandomCrop, Contrast: {factor: [1.2, 1.2]}]
Blur: [RandomCrop, Blur: {kernel: 5}]
ChannelDropout: [RandomCrop, ChannelDropout]
LinearIllumination: [RandomCrop, LinearIllumination: {gain: [0.01, 0.2]}]
CornerIllumination: [RandomCrop, CornerIllumination: {gain: [0.01, 0.2]}]
GaussianIllumination: [RandomCrop, GaussianIllumination: {gain: [0.01, 0.2]}]
Hue: [RandomCrop, Hue: {degrees: [-20, 20]}]
PlasmaBrightness: [RandomCrop, PlasmaBrightness: {roughness: 0.5}]
PlasmaContrast: [RandomCrop, PlasmaContrast: {roughness: 0.5}]
PlasmaShadow: [RandomCrop, PlasmaShadow: {roughness: 0.5}]
Rain: [RandomCrop, Rain: {drop_width: 5, drop_height: 20}]
SaltAndPepper: [RandomCrop, SaltAndPepper: {amount: [0.01, 0.06], salt_share: [0.4, 0.6]}]
Saturation: [RandomCrop, Saturation: {factor: [1.5, 1.5]}]
Snow: [RandomCrop, Snow: {snow_point: 0.5}]
OpticalDistortion: [RandomCrop, OpticalDistortion: {limit: 0.5}]
Shear: [RandomCrop, Shear: {degrees: [-10, 10]}]
ThinPlateSpline: [RandomCrop, ThinPlateSpline: {scale: 0.5}]
PhotoMetricDistort:
  - RandomCrop
  - PhotoMetricDistort:
      brightness: [0.875, 1.125]
      contrast: [0.5, 1.5]
      saturation: [0.5, 1.5]
      hue: [-18, 18]
      step_p: 0.5
ColorJiggle:
  - RandomCrop
  - ColorJitter: {brightness: [0.875, 1.125], contrast: [0.5, 1.5], saturation: [0.5, 1.5], hue: [-18, 18]}
LongestMaxSize:
  - LongestMaxSize: {pixels: 512, antialias: false, interpolation: bilinear}
  - RandomCrop
SmallestMaxSize:
  - SmallestMaxSize: {pixels: 512, antialias: false, interpolation: bilinear}
  - RandomCrop
Transpose: [RandomCrop, Transpose]
RandomRotate90: [RandomCrop, Rotate90: {turns: [0, 3]}]
RandomJigsaw: [RandomCrop, Jigsaw: {grid: 4}]
EnhanceEdge: [RandomCrop, EnhanceEdge: {alpha: [0.5, 1]}]
EnhanceDetail: [RandomCrop, EnhanceDetail: {alpha: [0.5, 1]}]
UnsharpMask: [RandomCrop, UnsharpMask: {sigma: 1.1, amount: [0.2, 0.5], threshold: 10}]
CenterCrop: [CenterCrop]
Crop: [Crop: {left: 16, top: 16}]
CropAndPad: [RandomCrop, CropAndPad: {pixels: 16}]
LetterBox: [LetterBox]
PadIfNeeded: [PadIfNeeded: {pixels: 512}, RandomCrop]
RandomScale: [Scale: {factor: [0.75, 1.25]}, RandomCrop]
RandomSizedCrop:
  - RandomCrop
  - RandomResizedCrop: {area: [0.5625, 0.5625], ratio: [1, 1], antialias: false, interpolation: bilinear}
CoarseDropout: [RandomCrop, Erasing: {area: [0.0625, 0.0625], ratio: [1, 1]}]
ShiftScaleRotate:
  - RandomCrop
  - Affine: {degrees: [15, 15], shift: [[14, 14], [14, 14]], scale: 1.1, shear: [[0, 0], [0, 0]]}
ChannelSwap: [RandomCrop, ChannelSwap]
Colorize: [RandomCrop, Colorize: {black: [0, 0, 128], white: [255, 224, 160]}]
Dithering: [RandomCrop, Dithering]
Morphological: [RandomCrop, Dilate]
Emboss: [RandomCrop, Emboss: {alpha: [0.2, 0.5], strength: [0.2, 0.7]}]
PixelSpread: [RandomCrop, PixelSpread: {radius: 2}]
