"""Images as people really have them, and pipelines that read them."""

import os
from pathlib import Path

from PIL import Image

from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from cellbench.suites.augment.catalog import builtin_recipes
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.libraries import LIBRARIES


def write_odd_images(folder, size=(64, 64)):
    """One file for each oddity. Returns their paths."""
    photo = open_photograph("coffee.png").resize(size)
    alpha = photo.convert("RGBA")
    alpha.putalpha(photo.convert("L"))
    rotated = Image.Exif()
    rotated[0x0112] = 6
    files = {
        "plain.jpg": (photo, "JPEG", {}),
        "gray.JPG": (photo.convert("L"), "JPEG", {}),
        "cmyk.jpeg": (photo.convert("CMYK"), "JPEG", {}),
        "progressive.Jpeg": (photo, "JPEG", {"progressive": True}),
        "rotated.jpg": (photo, "JPEG", {"exif": rotated}),
        "two frames.jpg": (photo, "MPO", {"save_all": True, "append_images": [photo]}),
        "small.jpg": (photo.resize((21, 10)), "JPEG", {}),
        "narrow.jpg": (photo.resize((9, size[1])), "JPEG", {}),
        "really a png.JPEG": (photo, "PNG", {}),
        "really a jpeg.png": (photo, "JPEG", {}),
        "a/b/no ending": (photo, "JPEG", {}),
        "a/ünï 'q' $(x) *.png": (alpha, "PNG", {}),
        "line\nbreak.png": (photo.convert("L"), "PNG", {}),
        os.fsdecode(b"latin\xe9.png"): (alpha.convert("LA"), "PNG", {}),
        "palette.png": (photo.convert("P"), "PNG", {}),
        "clear palette.png": (photo.convert("P"), "PNG", {"transparency": 3}),
        "clear colour.png": (photo, "PNG", {"transparency": (1, 2, 3)}),
        "one bit.png": (photo.convert("1"), "PNG", {}),
        "lossy.webp": (photo, "WEBP", {}),
        "alpha.WEBP": (alpha, "WEBP", {"lossless": True}),
    }
    for name, (image, file_format, options) in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        image.save(folder / name, file_format, **options)
    return [folder / name for name in files]


def prepare(data, settings=""):
    override = f"rgb={{data: '{data}', {settings}}}"
    return load_matrix(ConfigArguments((), ("device=cpu", override))).family("rgb").prepare()


def prepared_files(data, settings=""):
    return read_manifest(prepare(data, settings).manifest).files


def file_of(image, name="image.png"):
    Path(name + "-folder").mkdir()
    image.save(Path(name + "-folder", name), compress_level=0)
    [file] = prepared_files(name + "-folder")
    return file


def backend_of(implementation):
    from cellbench.suites.augment.backends.interface import Backend  # late: it imports torch

    library = LIBRARIES[implementation]
    return Backend(library.name, library.on_device, None, None)


def context_of(recipe, **settings):
    defaults = {
        "seed": 1,
        "batch": 1,
        "device": "cpu",
        "size": 64,
        "mean": [0.485, 0.456, 0.406],
        "std": [0.229, 0.224, 0.225],
        "workers": 0,
        "prefetch": 1,
        "consumer_threads": 1,
        "start_method": "fork",
        "warmup_batches": 0,
        "measured_batches": 1,
    }
    recipe = builtin_recipes()[recipe] if isinstance(recipe, str) else recipe
    return Context(recipe=recipe, **{**defaults, **settings})
