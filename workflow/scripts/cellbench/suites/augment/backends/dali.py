"""DALI: one graph from its file reader to Normalize, on the CPU or on the GPU.

It has threads in place of workers: `workers` is its num_threads, and `prefetch` its queue depth.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from nvidia.dali import fn, pipeline_def, types
from nvidia.dali import math as graph_math
from nvidia.dali.auto_aug.rand_augment import rand_augment
from nvidia.dali.auto_aug.trivial_augment import trivial_augment_wide
from nvidia.dali.pipeline import do_not_convert
from nvidia.dali.plugin.pytorch import DALIGenericIterator

from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.loader_settings import graph_settings
from cellbench.suites.augment.translation import affine_matrix

REVISION = 2
UNSUPPORTED = {
    "MedianBlur": "its own is experimental, and has no CPU version to check",
    "Perspective": "it can warp by a given matrix, but has no operator that draws one",
}
SIMILAR = {
    "Hue": "DALI turns the hue of YIQ, not of HSV",
    "ColorJitter": "DALI's color_twist is one matrix in YIQ, with contrast about level 128",
    "RandAugment": "DALI draws from 15 operations, with repeats, and fills with gray",
    "TrivialAugment": "DALI draws from 14 operations, and fills with gray",
}
OTHER_CUBIC = "without antialiasing, DALI's cubic kernel is not torchvision's"
CANNOT_READ = ("AVIF *",)
LIMITS = {"Equalize": 5.0}  # it maps the darkest level to 0 as OpenCV does, not as Pillow does

Node = Any
Reader = Callable[[Context, list[ImageFile], bool], Node]

Step = Callable[[Node], Node]


def _draw(bounds: tuple[float, float]) -> Node:
    if bounds[0] == bounds[1]:  # DALI refuses an empty range
        return fn.random.uniform(values=bounds[:1])
    return fn.random.uniform(range=bounds)


def _draw_whole(bounds: tuple[int, int]) -> Node:
    return fn.random.uniform(values=list(range(bounds[0], bounds[1] + 1)), dtype=types.INT32)


def _sides(images: Node) -> tuple[Node, Node]:
    shape = images.shape(dtype=types.FLOAT)
    return shape[-3], shape[-2]


def _random_crop(images: Node, o: SimpleNamespace) -> Node:
    def position(side: Node, length: int) -> Node:
        is_short = fn.cast(side < length, dtype=types.FLOAT)
        return 0.5 * is_short + (1 - is_short) * fn.random.uniform(range=(0, 1))

    height, width = _sides(images)
    return fn.crop(
        images,
        crop=o.shape,
        crop_pos_y=position(height, o.shape[0]),
        crop_pos_x=position(width, o.shape[1]),
        rounding="truncate",
        out_of_bounds_policy="pad",
    )


def _resampling(interpolation: str, antialias: bool) -> dict[str, Any]:
    kernel = types.INTERP_CUBIC if interpolation == "bicubic" else types.INTERP_LINEAR
    return {"interp_type": kernel, "antialias": antialias}


def _pad(images: Node, o: SimpleNamespace) -> Node:
    height, width = (side + 2 * o.pixels for side in _sides(images))
    return fn.crop(images, crop_h=height, crop_w=width, out_of_bounds_policy="pad")


def _window(images: Node, top: int, left: int, shape: Any) -> Node:
    return fn.slice(
        images, start=(top, left), shape=shape, axis_names="HW", out_of_bounds_policy="pad"
    )


def _letter_box(images: Node, o: SimpleNamespace) -> Node:
    images = fn.resize(
        images, size=o.shape, mode="not_larger", subpixel_scale=False, antialias=False
    )
    return fn.crop(images, crop=o.shape, rounding="truncate", out_of_bounds_policy="pad")


def _whole_sides(sides: Node) -> Node:
    return fn.cast(graph_math.max(graph_math.floor(sides), 1.0), dtype=types.INT32)


def _scale(images: Node, o: SimpleNamespace) -> Node:
    sides = _whole_sides(fn.stack(*_sides(images)) * _draw(o.factor))
    return fn.resize(images, size=fn.cast(sides, dtype=types.FLOAT), antialias=False)


def _warp_about_centre(images: Node, matrix: Node) -> Node:
    height, width = _sides(images)
    centre = fn.stack(width, height) / 2
    there, back = (fn.transforms.translation(offset=offset) for offset in (-centre, centre))
    matrix = fn.transforms.combine(there, matrix, back)
    return fn.warp_affine(images, matrix=matrix, inverse_map=False, fill_value=0)


def _affine(images: Node, o: SimpleNamespace) -> Node:
    return _warp_about_centre(images, types.Constant(affine_matrix(o, 0, 0)[:2].astype(np.float32)))


def _random_affine(images: Node, o: SimpleNamespace) -> Node:
    across, down = (types.Constant(np.array(axis, np.float32)) for axis in ([1, 0], [0, 1]))
    matrix = fn.transforms.combine(
        fn.transforms.shear(angles=-_draw(o.shear_x) * across),
        fn.transforms.shear(angles=-_draw(o.shear_y) * down),
        fn.transforms.scale(scale=_draw(o.scale) * (across + down)),
        fn.transforms.rotation(angle=-_draw(o.degrees)),
        fn.transforms.translation(
            offset=_draw_whole(o.shift_x) * across + _draw_whole(o.shift_y) * down
        ),
    )
    return _warp_about_centre(images, matrix)


def _shear(images: Node, o: SimpleNamespace) -> Node:
    angles = _draw(o.degrees) * types.Constant(np.array([-1, 0], np.float32))
    return _warp_about_centre(images, fn.transforms.shear(angles=angles))


def _erase(images: Node, o: SimpleNamespace) -> Node:
    area = _draw(o.area)
    ratio = graph_math.exp(_draw((math.log(o.ratio[0]), math.log(o.ratio[1]))))
    ratio = graph_math.clamp(ratio, area, 1 / area)  # so that the rectangle fits
    sides = graph_math.sqrt(fn.stack(area * ratio, area / ratio))
    corner = (1 - sides) * fn.random.uniform(range=(0, 1), shape=2)
    return fn.erase(images, anchor=corner, shape=sides, normalized=True, axis_names="HW")


def _noise(images: Node, o: SimpleNamespace) -> Node:
    if o.is_float:  # only whole types saturate
        return graph_math.clamp(fn.noise.gaussian(images, stddev=o.std), 0.0, 1.0)
    return fn.noise.gaussian(images, stddev=255 * o.std)


def _contrast(images: Node, o: SimpleNamespace) -> Node:
    gray = fn.color_space_conversion(images, image_type=types.RGB, output_type=types.GRAY)
    mean = fn.reductions.mean(gray, dtype=types.FLOAT).cpu()
    return fn.contrast(images, contrast=_draw(o.factor), contrast_center=mean)


OPERATIONS: dict[str, Callable[..., Node]] = {
    "Resize": lambda images, o: fn.resize(
        images, size=o.shape, **_resampling(o.interpolation, o.antialias)
    ),
    "RandomCrop": _random_crop,
    "CenterCrop": lambda images, o: fn.crop(
        images, crop=o.shape, rounding="truncate", out_of_bounds_policy="pad"
    ),
    "RandomResizedCrop": lambda images, o: fn.random_resized_crop(
        images,
        size=o.shape,
        random_area=o.area,
        random_aspect_ratio=o.ratio,
        **_resampling(o.interpolation, o.antialias),
    ),
    "Pad": _pad,
    "Crop": lambda images, o: _window(images, o.top, o.left, o.shape),
    "CropAndPad": lambda images, o: _window(
        images, o.pixels, o.pixels, _whole_sides(fn.stack(*_sides(images)))
    ),
    "LetterBox": _letter_box,
    "PadIfNeeded": lambda images, o: _window(
        images, 0, 0, _whole_sides(graph_math.max(fn.stack(*_sides(images)), 1.0 * o.pixels))
    ),
    "Scale": _scale,
    "ChannelSwap": lambda images, o: fn.color_space_conversion(
        images, image_type=types.RGB, output_type=types.BGR
    ),
    "LongestMaxSize": lambda images, o: fn.resize(
        images,
        resize_longer=o.pixels,
        subpixel_scale=False,
        **_resampling(o.interpolation, o.antialias),
    ),
    "SmallestMaxSize": lambda images, o: fn.resize(
        images,
        resize_shorter=o.pixels,
        subpixel_scale=False,
        **_resampling(o.interpolation, o.antialias),
    ),
    "HorizontalFlip": lambda images, o: fn.flip(images, horizontal=1),
    "VerticalFlip": lambda images, o: fn.flip(images, horizontal=0, vertical=1),
    "Rotate": lambda images, o: fn.rotate(
        images, angle=_draw(o.degrees), interp_type=types.INTERP_NN, keep_size=True, fill_value=0
    ),
    "Affine": _affine,
    "RandomAffine": _random_affine,
    "RandomGaussianBlur": lambda images, o: fn.gaussian_blur(
        images, sigma=_draw(o.sigma), window_size=o.kernel
    ),
    "RandAugment": lambda images, o: rand_augment(
        images, o.operations, o.magnitude, shape=images.shape()
    ),
    "TrivialAugment": lambda images, o: trivial_augment_wide(images, shape=images.shape()),
    "Shear": _shear,
    "Transpose": lambda images, o: fn.transpose(images, perm=(1, 0, 2), transpose_layout=False),
    "Rotate90": lambda images, o: fn.rotate(
        images, angle=90.0 * _draw_whole(o.turns), interp_type=types.INTERP_NN
    ),
    "Erasing": _erase,
    "Brightness": lambda images, o: fn.brightness(images, brightness=_draw(o.factor)),
    "Contrast": _contrast,
    "Saturation": lambda images, o: fn.saturation(images, saturation=_draw(o.factor)),
    "Hue": lambda images, o: fn.hue(images, hue=_draw(o.degrees)),
    "ColorJitter": lambda images, o: fn.color_twist(
        images,
        brightness=_draw(o.brightness),
        contrast=_draw(o.contrast),
        saturation=_draw(o.saturation),
        hue=_draw(o.hue),
    ),
    "Grayscale": lambda images, o: fn.saturation(images, saturation=0),
    "Equalize": lambda images, o: fn.equalize(images),
    "GaussianNoise": _noise,
    "SaltAndPepper": lambda images, o: fn.noise.salt_and_pepper(
        images, prob=_draw(o.amount), salt_vs_pepper=_draw(o.salt_share)
    ),
    "GaussianBlur": lambda images, o: fn.gaussian_blur(images, sigma=o.sigma, window_size=o.kernel),
    "JpegCompression": lambda images, o: fn.jpeg_compression_distortion(
        images, quality=_draw_whole(o.quality)
    ),
    # Its limit is fixed when the graph is built, so it takes the middle of the range.
    "CLAHE": lambda images, o: fn.clahe(
        images, tiles_x=o.tiles, tiles_y=o.tiles, clip_limit=sum(o.clip) / 2
    ),
}


def build_batches(
    context: Context, files: list[ImageFile], on_device: bool, read: Reader | None = None
) -> Iterator[torch.Tensor]:
    device_id = 0 if context.device == "cuda" else None
    pipeline = build_pipeline(context, files, on_device, device_id, read)
    return (batch[0]["images"] for batch in DALIGenericIterator(pipeline, ["images"]))


def build_pipeline(
    context: Context,
    files: list[ImageFile],
    on_device: bool,
    device_id: int | None,
    read: Reader | None = None,
) -> Any:
    stages = context.recipe.stages
    return define_pipeline(
        lambda: ((read or _read_images)(context, files, on_device),),
        [(build_step(stage, context), stage.p) for stage in stages],
        **graph_settings(context),
        device_id=device_id,
    )


def build_step(stage: Stage, context: Context) -> Step:
    return partial(OPERATIONS[stage.name], o=context.arguments(stage))


def define_pipeline(
    read: Callable[[], tuple[Node, ...]],
    steps: list[tuple[Step, float]],
    normalize: dict[str, Any],
    is_half: bool,
    to_gpu: bool,
    **settings: Any,
) -> Any:
    """`read` gives the images, and any labels. Each step comes with its probability."""
    normalize = {**normalize, "dtype": types.FLOAT16 if is_half else types.FLOAT}
    return pipeline_def(_graph, **settings)(do_not_convert(read), steps, normalize, to_gpu)


def encoded(files: list[ImageFile]) -> Node:
    return fn.readers.file(files=[file.path for file in files], random_shuffle=False)[0]


def from_python(
    read: Callable[[ImageFile], Any], context: Context, files: list[ImageFile], layout: str
) -> Node:
    """What DALI cannot decode, from as many threads as it has itself."""
    pool, endless = ThreadPoolExecutor(max(context.workers, 1)), itertools.cycle(files)
    return fn.external_source(
        lambda: list(pool.map(read, itertools.islice(endless, context.batch))), layout=layout
    )


def _read_images(context: Context, files: list[ImageFile], on_device: bool) -> Node:
    return decode_dali(encoded(files), on_device)


def decode_dali(content: Node, on_device: bool) -> Node:
    return fn.decoders.image(
        content,
        device="mixed" if on_device else "cpu",
        output_type=types.RGB,
        adjust_orientation=False,  # the other libraries ignore EXIF
        jpeg_fancy_upsampling=True,  # as libjpeg-turbo does
    )


def _graph(read: Any, steps: list[tuple[Step, float]], normalize: Any, to_gpu: bool) -> Node:
    images, *labels = read()
    for step, p in steps:
        if p == 1:
            images = step(images)
        else:
            is_chosen = fn.random.coin_flip(probability=p, dtype=types.BOOL)
            if is_chosen:  # DALI turns this into a branch for each sample
                images = step(images)
    images = images.gpu() if to_gpu else images
    return fn.crop_mirror_normalize(images, **normalize), *labels
