"""The operations. Each has one meaning, which every backend puts into its own arguments."""

from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from cellbench.config.settings import AnyCase
from cellbench.suites.augment.parameters import (
    Colour,
    Degrees,
    Factor,
    Fraction,
    HueDegrees,
    Kernel,
    Positive,
    Slant,
    between,
    fixed,
    pair_of,
    whole,
)


@dataclass(frozen=True)
class Operation:
    meaning: str
    parameters: dict[str, Any] = field(default_factory=dict)  # name → type
    ranges: dict[str, Any] = field(default_factory=dict)  # name → type of either end
    draws: bool = False  # it is random even when every range is one number
    changes_size: bool = False
    gives_output_size: bool = False
    is_only_an_idea: bool = False  # each library has its own algorithm, so none is `same`
    limit_levels: float | None = None  # for the same_work gate, where the usual one cannot hold
    with_ranges: str = ""  # the operation that it becomes where a parameter is given a range

    def is_random(self, params: dict[str, Any], p: float) -> bool:
        return self.draws or p < 1 or any(params[key][0] != params[key][1] for key in self.ranges)


def _idea(meaning: str, parameters: dict[str, Any] | None = None, **ranges: Any) -> Operation:
    return Operation(meaning, parameters or {}, ranges, draws=True, is_only_an_idea=True)


_COLOUR_RANGES = {"brightness": Factor, "contrast": Factor, "saturation": Factor, "hue": HueDegrees}
_SCALING = {"antialias": bool, "interpolation": Annotated[Literal["bilinear", "bicubic"], AnyCase]}
_SHIFT = whole(-10_000, 10_000)
_GAIN = between(0.01, 0.2)

PICTURE_OPERATIONS = {
    "Resize": Operation(
        "Resizes to `size`, with pixel centres at half-integers. The aspect ratio is not kept.",
        _SCALING,
        changes_size=True,
        gives_output_size=True,
    ),
    "RandomCrop": Operation(
        "A window of `size` at a random place. A shorter side is first padded with black, "
        "equally at both ends.",
        draws=True,
        changes_size=True,
        gives_output_size=True,
    ),
    "CenterCrop": Operation(
        "RandomCrop's window, at the centre. Half a pixel may go either way.",
        changes_size=True,
        gives_output_size=True,
    ),
    "RandomResizedCrop": Operation(
        "A window at a random place, with that share of the image's area and that ratio of width "
        "to height (drawn on a log scale), then Resize.",
        _SCALING,
        {"area": Fraction, "ratio": Positive},
        draws=True,
        changes_size=True,
        gives_output_size=True,
    ),
    "HorizontalFlip": Operation("Mirrors left and right."),
    "VerticalFlip": Operation("Mirrors top and bottom."),
    "Rotate": Operation(
        "Turns counter-clockwise about the centre, taking the nearest pixel. Corners are black.",
        ranges={"degrees": Degrees},
    ),
    "Affine": Operation(
        "About the centre: shears along x and then y, scales, turns counter-clockwise, and "
        "shifts right and down by whole pixels. Bilinear, with black outside.",
        {
            "degrees": fixed(Degrees),
            "shift": pair_of(fixed(int)),
            "scale": fixed(Positive),
            "shear": pair_of(fixed(Slant)),
        },
        with_ranges="RandomAffine",
    ),
    "RandomAffine": Operation(
        "Affine, with each parameter drawn.",
        ranges={
            **{"degrees": Degrees, "scale": Positive, "shift_x": _SHIFT, "shift_y": _SHIFT},
            **{"shear_x": Slant, "shear_y": Slant},
        },
    ),
    "GaussianBlur": Operation(
        "A Gaussian cut off at kernel × kernel, with the border reflected.",
        {"sigma": fixed(Positive), "kernel": Kernel},
        with_ranges="RandomGaussianBlur",
    ),
    "RandomGaussianBlur": Operation(
        "GaussianBlur, with its sigma drawn.", {"kernel": Kernel}, {"sigma": Positive}
    ),
    "Equalize": Operation("Flattens each channel's histogram, as Pillow does."),
    "Brightness": Operation("Multiplies by the factor, and clips.", ranges={"factor": Factor}),
    "Contrast": Operation(
        "Multiplies the distance from the image's mean gray by the factor, and clips.",
        ranges={"factor": Factor},
    ),
    "Pad": Operation(
        "Adds a black border of that many pixels.", {"pixels": whole(1, 100)}, changes_size=True
    ),
    "LongestMaxSize": Operation(
        "Resizes so that the longer side has that many pixels.",
        {"pixels": whole(8, 2048), **_SCALING},
        changes_size=True,
    ),
    "SmallestMaxSize": Operation(
        "Resizes so that the shorter side has that many pixels.",
        {"pixels": whole(8, 2048), **_SCALING},
        changes_size=True,
    ),
    "Crop": Operation(
        "A window of `size` whose corner is at that place. It is black where the image has ended.",
        {"left": whole(0, 8192), "top": whole(0, 8192)},
        changes_size=True,
        gives_output_size=True,
    ),
    "CropAndPad": Operation(
        "Cuts that many pixels from the top and the left, and adds as many of black opposite.",
        {"pixels": whole(1, 100)},
    ),
    "LetterBox": Operation(
        "Resizes until it just fits `size`, and pads with black, equally at both ends. Bilinear.",
        changes_size=True,
        gives_output_size=True,
    ),
    "PadIfNeeded": Operation(
        "Adds black at the bottom and the right, until each side has that many pixels.",
        {"pixels": whole(8, 2048)},
        changes_size=True,
    ),
    "Scale": Operation(
        "Resizes both sides by the factor. Bilinear.",
        ranges={"factor": between(0.1, 4)},
        changes_size=True,
    ),
    "Shear": Operation(
        "Shears along x about the centre, the top moving right. Bilinear, with black outside.",
        ranges={"degrees": Slant},
    ),
    "Transpose": Operation("Swaps rows and columns."),
    "Rotate90": Operation("Quarter turns, counter-clockwise.", ranges={"turns": whole(0, 3)}),
    "Jigsaw": Operation("Shuffles grid × grid tiles.", {"grid": whole(2, 16)}, draws=True),
    "Erasing": Operation(
        "Blacks out a rectangle at a random place, with that share of the area and that ratio of "
        "its sides.",
        ranges={"area": Fraction, "ratio": Positive},
        draws=True,
    ),
    "Saturation": Operation(
        "Multiplies each pixel's distance from its own gray by the factor, and clips.",
        ranges={"factor": Factor},
    ),
    "Hue": Operation("Turns the hue of HSV.", ranges={"degrees": HueDegrees}),
    "ColorJitter": Operation(
        "Brightness, Contrast, Saturation and Hue, in a random order.",
        ranges=_COLOUR_RANGES,
        draws=True,
        limit_levels=1.5,  # torchvision truncates the gray and then the blend
    ),
    "PhotoMetricDistort": Operation(
        "Brightness, Contrast, Saturation, Hue and ChannelShuffle, each with probability step_p.",
        {"step_p": Fraction},
        _COLOUR_RANGES,
        draws=True,
    ),
    "Gamma": Operation("Raises values from 0 to 1 to the power.", ranges={"exponent": Positive}),
    "Grayscale": Operation("0.299 R + 0.587 G + 0.114 B, in all three channels."),
    "Invert": Operation("255 minus each level."),
    "Posterize": Operation("Keeps that many high bits.", {"bits": whole(1, 7)}),
    "Solarize": Operation("Inverts the levels from this one up.", {"level": whole(1, 255)}),
    "AutoContrast": Operation("Stretches each channel's range to 0–255."),
    "ChannelShuffle": Operation("Puts the channels in a random order.", draws=True),
    "ChannelSwap": Operation("Reverses the channels."),
    "Colorize": Operation(
        "Turns each pixel's gray into a blend of these two colours.",
        {"black": Colour, "white": Colour},
    ),
    "Dilate": Operation("The largest of each pixel and its four nearest neighbours."),
    "Emboss": Operation(
        "Blends in that share of a 3×3 kernel that embosses diagonally, with that strength.",
        ranges={"alpha": Fraction, "strength": Fraction},
    ),
    "ChannelDropout": Operation("Sets one random channel to zero.", draws=True),
    "RGBShift": Operation(
        "Adds to each channel its own draw from ±levels, and clips.",
        {"levels": whole(2, 255)},
        draws=True,
    ),
    "GaussianNoise": Operation(
        "Adds normal noise to every value, with std on the scale of 0 to 1, and clips.",
        {"std": fixed(Fraction)},
        draws=True,
    ),
    "SaltAndPepper": Operation(
        "Makes that amount of the pixels white or black, with that share white.",
        ranges={"amount": Fraction, "salt_share": between(0, 1)},
        draws=True,
    ),
    "Blur": Operation("The mean of kernel × kernel, with the border extended.", {"kernel": Kernel}),
    "MedianBlur": Operation("The median of kernel × kernel.", {"kernel": Kernel}),
    "Sharpen": Operation(
        "Multiplies the distance from Pillow's 3×3 SMOOTH by the factor, and clips.",
        {"factor": between(1, 14)},
    ),
    "EnhanceEdge": Operation(
        "Blends in that share of Pillow's EDGE_ENHANCE kernel.", ranges={"alpha": Fraction}
    ),
    "EnhanceDetail": Operation(
        "Blends in that share of Pillow's DETAIL kernel.", ranges={"alpha": Fraction}
    ),
    "UnsharpMask": Operation(
        "Adds that amount of the difference from a Gaussian blur, where it exceeds the threshold.",
        {"sigma": between(0.5, 10), "threshold": whole(0, 255)},
        {"amount": Fraction},
    ),
    "JpegCompression": Operation(
        "Encodes and decodes as a 4:2:0 JPEG.",
        ranges={"quality": whole(1, 100)},
        limit_levels=4.0,  # encoders round differently, and AlbumentationsX encodes RGB as BGR
    ),
    "Perspective": _idea(
        "Moves each corner by up to about that share of a side.", {"scale": between(0.01, 0.5)}
    ),
    "Elastic": _idea(
        "Displaces pixels by noise of ±alpha/2 pixels, smoothed by a Gaussian.",
        {"alpha": Positive, "sigma": between(1, 50)},
    ),
    "OpticalDistortion": _idea("A fisheye lens, up to that strength.", {"limit": Fraction}),
    "ThinPlateSpline": _idea("A spline warp that moves the corners.", {"scale": Fraction}),
    "MotionBlur": _idea(
        "Blurs along a line at that angle, weighted towards one end by direction.",
        {"kernel": Kernel},
        degrees=between(0, 360),
        direction=between(-1, 1),
    ),
    "CLAHE": _idea(
        "Equalizes within tiles × tiles, with a limit on contrast.",
        {"tiles": whole(1, 32)},
        clip=between(1, 100),
    ),
    "PlanckianJitter": _idea("Lights the image with a black body of random temperature."),
    "LinearIllumination": _idea("A linear gradient of light.", gain=_GAIN),
    "CornerIllumination": _idea("A gradient of light from a corner.", gain=_GAIN),
    "GaussianIllumination": _idea("A spot of light.", gain=_GAIN),
    "PlasmaBrightness": _idea("Brightness that follows a plasma fractal.", {"roughness": Fraction}),
    "PlasmaContrast": _idea("Contrast that follows a plasma fractal.", {"roughness": Fraction}),
    "PlasmaShadow": _idea("Shadows that follow a plasma fractal.", {"roughness": Fraction}),
    "Rain": _idea("Streaks of rain.", {"drop_width": whole(1, 100), "drop_height": whole(1, 100)}),
    "Snow": _idea("Whitens part of the image.", {"snow_point": Fraction}),
    "Dithering": _idea("Black and white, by Floyd and Steinberg's diffusion of errors."),
    "PixelSpread": _idea("Takes each pixel from a random one nearby.", {"radius": whole(1, 50)}),
    "RandAugment": _idea(
        "That many operations from the library's own list, at a magnitude out of 30.",
        {"operations": whole(1, 10), "magnitude": whole(1, 29)},
    ),
    "TrivialAugment": _idea("One operation from the library's own list, at a random magnitude."),
    "Mixup": Operation(
        "Blends each sample of a batch with another, by a share drawn from Beta(alpha, alpha).",
        {"alpha": Positive},
        draws=True,
    ),
    "CutMix": Operation(
        "Pastes into each sample of a batch a rectangle of another, of a share drawn likewise.",
        {"alpha": Positive},
        draws=True,
    ),
}

# A volume's axes are 0, 1 and 2 as its file stores them, and lengths are in voxels.
VOLUME_OPERATIONS = {
    "Flip3D": Operation("Reverses that axis.", {"axis": whole(0, 2)}),
    "Affine3D": Operation(
        "About the centre: scales, and turns from axis 0 towards axis 1. Trilinear; 0 outside.",
        {"scale": fixed(Positive)},
        {"degrees": Degrees},
    ),
    "GaussianBlur3D": Operation(
        "A Gaussian cut off at four sigma. Each library has its own border.",
        {"sigma": fixed(between(0.7, 3))},
    ),
    "Dropout3D": Operation(
        "Sets to 0 a cube at a random place, whose side is that share of `size`.",
        {"side": between(0.1, 0.9)},
        draws=True,
    ),
}
OPERATIONS = PICTURE_OPERATIONS | VOLUME_OPERATIONS
