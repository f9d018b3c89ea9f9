"""Every backend, the GPU variants too, on the CPU device, against NumPy and SciPy."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import ndimage

from cellbench.suites.augment.catalog import builtin_recipes, parse_recipe
from cellbench.suites.augment.data.manifest import reading_order
from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.loader import open_batches
from support.images import backend_of, context_of, file_of, prepared_files, write_odd_images

pytestmark = pytest.mark.heavy

SIZE = 96
# dali_gpu cannot be built without a GPU. dali_cpu runs the same graph.
ON_THE_CPU = [name for name in LIBRARIES if name != "dali_gpu"]
every_library = pytest.mark.parametrize("implementation", sorted({*ON_THE_CPU} - {"imagefolder"}))
every_backend = pytest.mark.parametrize("implementation", ON_THE_CPU)


def recipe_of(*chain):
    return parse_recipe("test", list(chain), (), str, {})


def levels(implementation, recipe, files, size=SIZE, **settings):
    """The pipeline's output as B×H×W×3 levels, with Normalize undone."""
    context = context_of(recipe, size=size, batch=len(files), **settings)
    batch = next(open_batches(backend_of(implementation), context, files))
    assert (batch.dtype, batch.shape) == (torch.float16, (len(files), 3, size, size))
    return (batch.permute(0, 2, 3, 1).double().numpy() * context.std + context.mean) * 255


def resample(pixels, source_of, order):
    """`source_of` maps output x and y, from the centre, to the input's."""
    y, x = np.mgrid[:SIZE, :SIZE] - (SIZE - 1) / 2
    x, y = source_of(x, y)
    where = [y + (pixels.shape[0] - 1) / 2, x + (pixels.shape[1] - 1) / 2]
    planes = [
        ndimage.map_coordinates(plane, where, order=order, mode="grid-constant")
        for plane in pixels.transpose(2, 0, 1)
    ]
    return np.stack(planes, -1)


def unturn(x, y, degrees):
    point = (x + 1j * y) * np.exp(1j * np.radians(degrees))  # y points down
    return point.real, point.imag


def unaffine(x, y, degrees=25):
    x, y = unturn((x - 9) / 2, (y - 4) / 2, degrees)
    y = y + x * np.tan(np.radians(15))
    return x + y * np.tan(np.radians(10)), y


def equalize(pixels):
    def plane(values):
        counts = np.bincount(values.ravel(), minlength=256)
        step = (counts.sum() - counts[values.max()]) // 255
        return np.minimum((np.cumsum(counts) - counts + step // 2) // step, 255)[values]

    return np.stack([plane(values) for values in pixels.astype(int).transpose(2, 0, 1)], -1)


def gray(pixels):
    return pixels @ [[0.299], [0.587], [0.114]]


def contrast(pixels):
    mean = gray(pixels).mean()
    return np.clip(mean + 1.2 * (pixels - mean), 0, 255)


AFFINE = {"shift": [[9, 9], [4, 4]], "scale": 2, "shear": [[10, 10], [15, 15]]}
MEANINGS = {
    "HorizontalFlip": ({}, lambda pixels: pixels[:, ::-1]),
    "VerticalFlip": ({}, lambda pixels: pixels[::-1]),
    "Rotate": (
        {"degrees": [25, 25]},
        lambda pixels: resample(pixels, lambda x, y: unturn(x, y, 25), 0),
    ),
    "Affine": (
        {"degrees": [25, 25], **AFFINE},
        lambda pixels: resample(pixels, unaffine, 1),
    ),
    "GaussianBlur": (
        {"sigma": 2, "kernel": 5},
        lambda pixels: ndimage.gaussian_filter(pixels, (2, 2, 0), radius=(2, 2, 0), mode="mirror"),
    ),
    "Equalize": ({}, equalize),
    "Brightness": ({"factor": [1.2, 1.2]}, lambda pixels: np.minimum(pixels * 1.2, 255)),
    "Contrast": ({"factor": [1.2, 1.2]}, contrast),
    "Saturation": (
        {"factor": [1.5, 1.5]},
        lambda p: np.clip(gray(p) + 1.5 * (p - gray(p)), 0, 255),
    ),
    "Grayscale": ({}, gray),
    "Gamma": ({"exponent": [1.2, 1.2]}, lambda pixels: 255 * (pixels / 255) ** 1.2),
    "Invert": ({}, lambda pixels: 255 - pixels),
    "Posterize": ({"bits": 4}, lambda pixels: pixels // 16 * 16),
    "Solarize": ({"level": 100}, lambda pixels: np.where(pixels < 100, pixels, 255 - pixels)),
    "Transpose": ({}, lambda pixels: pixels.swapaxes(0, 1)),
    "Rotate90": ({"turns": [1, 1]}, np.rot90),
    "Shear": ({"degrees": [45, 45]}, lambda pixels: resample(pixels, lambda x, y: (x + y, y), 1)),
    "Blur": ({"kernel": 5}, lambda pixels: ndimage.uniform_filter(pixels, (5, 5, 1))),
    "MedianBlur": ({"kernel": 3}, lambda pixels: ndimage.median_filter(pixels, (3, 3, 1))),
}


@pytest.fixture
def photo():
    return open_photograph("coffee.png").resize((SIZE, SIZE))


@pytest.mark.parametrize(
    ("implementation", "operation"),
    [
        (name, operation)
        for name in ON_THE_CPU
        for operation in MEANINGS
        if operation in LIBRARIES[name].table("OPERATIONS")
    ],
)
def test_an_operation_does_what_its_meaning_says(implementation, operation, photo):
    params, meaning = MEANINGS[operation]
    [output] = levels(
        implementation, recipe_of("RandomCrop", {operation: params}), [file_of(photo)]
    )
    known_to_differ = [("pillow_cpu", "GaussianBlur"), ("dali_cpu", "Equalize")]
    limit = 5 if (implementation, operation) in known_to_differ else 1
    assert np.abs(output - meaning(np.asarray(photo, float))).mean() <= limit


@every_library
@pytest.mark.parametrize("degrees", [90, -130, 180])
def test_affine_holds_at_any_angle(implementation, degrees, photo):
    affine = {"degrees": [degrees, degrees], **AFFINE}
    [output] = levels(implementation, recipe_of("RandomCrop", {"Affine": affine}), [file_of(photo)])
    expected = resample(np.asarray(photo, float), lambda x, y: unaffine(x, y, degrees), 1)
    assert np.abs(output - expected).mean() <= 1


@every_backend
def test_batches_follow_the_file_list_and_workers_draw_apart(implementation, tmp_path):
    (tmp_path / "grays").mkdir()
    for level in range(6):
        Image.new("L", (64, 64), 40 + 20 * level).save(tmp_path / "grays" / f"{level}.png")
    files = reading_order(prepared_files(tmp_path / "grays"), 5, 8)
    batches = open_batches(
        backend_of(implementation), context_of("Rotate", batch=2, workers=2), files
    )
    reds = torch.cat([next(batches)[:, 0].float() for _ in range(4)]) * 0.229 * 255 + 0.485 * 255
    assert reds[:, 32, 32].round().tolist() == [40 + 20 * int(file.path[-5]) for file in files]
    assert not torch.equal(reds[:2] < 20, reds[2:4] < 20)  # the black corners


def test_albumentationsx_sends_no_telemetry():
    code = (
        "import cellbench.suites.augment.backends.albumentationsx\n"
        "from albumentations.core.analytics.settings import settings\n"
        "print(settings.telemetry_enabled)"
    )
    env = {name: value for name, value in os.environ.items() if "ALBUMENTATIONS" not in name}
    assert subprocess.check_output([sys.executable, "-c", code], env=env, text=True) == "False\n"


@every_library
def test_resize_is_bilinear_without_antialiasing(implementation):
    photo = open_photograph("coffee.png")
    [output] = levels(implementation, "Resize", [file_of(photo)])
    expected = resample(np.asarray(photo, float), lambda x, y: (x * 600 / SIZE, y * 400 / SIZE), 1)
    assert np.abs(output - expected).mean() <= 1


@every_backend
def test_every_odd_file_gives_the_pixels_as_stored_centred_on_black(implementation, tmp_path):
    write_odd_images(tmp_path / "odd")
    files = prepared_files(tmp_path / "odd")
    for file, output in zip(files, levels(implementation, "RandomCrop224", files, 64), strict=True):
        image = Image.open(file.path).convert("RGB")
        expected = Image.new("RGB", (64, 64))
        expected.paste(image, ((64 - image.width) // 2, (64 - image.height) // 2))
        assert np.abs(output - np.asarray(expected)).mean() < 1.1, file  # CMYK is a level off


@every_backend
@pytest.mark.slow
def test_every_supported_recipe_runs_on_every_odd_file(implementation, tmp_path):
    write_odd_images(tmp_path / "odd", size=(60, 50))
    files = prepared_files(tmp_path / "odd")
    for recipe in builtin_recipes().values():
        if not LIBRARIES[implementation].why_unsupported(recipe):
            assert np.isfinite(levels(implementation, recipe, files, size=48)).all(), recipe.name


@every_backend
@pytest.mark.parametrize("recipe", ["Rotate", "RandomCrop224", "RandomResizedCrop"])
def test_each_sample_of_a_batch_has_its_own_draw(implementation, recipe, photo):
    image = photo if recipe == "Rotate" else open_photograph("coffee.png")
    outputs = levels(implementation, recipe, [file_of(image)] * 8)
    assert len({output.tobytes() for output in outputs}) >= 7


@every_backend
def test_a_probability_applies_to_each_sample(implementation, photo):
    recipe = recipe_of("RandomCrop", {"VerticalFlip": {"p": 0.25}})
    outputs = levels(implementation, recipe, [file_of(photo)] * 200)
    flipped = sum(np.abs(output - np.asarray(photo)).mean() > 5 for output in outputs)
    assert 20 <= flipped <= 80  # five standard deviations


@every_backend
@pytest.mark.slow
def test_spawned_workers_give_the_same_batch(implementation, photo):
    files = [file_of(photo)] * 2
    spawned = levels(implementation, "HorizontalFlip", files, workers=1, start_method="spawn")
    assert np.abs(spawned - np.asarray(photo)[:, ::-1]).max() < 1
