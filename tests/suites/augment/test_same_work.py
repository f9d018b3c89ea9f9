"""The gate, against mismatches that are put into the real backends on purpose."""

import random
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import kornia.augmentation as ka
import pytest
import torch
from PIL import Image, ImageFilter
from torchvision.transforms import v2

from cellbench.suites.augment.backends import kornia, pillow, torchvision
from cellbench.suites.augment.catalog import builtin_recipes, default_params, parse_recipe
from cellbench.suites.augment.data.photographs import open_photograph
from cellbench.suites.augment.implementations import Loader
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.preflight.run import preflight_rows
from support.images import context_of, file_of
from support.preflight import steps_in_this_process

pytestmark = pytest.mark.heavy

ROWS = {name: Loader(name) for name in LIBRARIES}
REFERENCES = ["torchvision_cpu", "pillow_cpu", "kornia_cpu"]
BILINEAR = Image.Resampling.BILINEAR
RESIZED = "image.transform((224, 224), 1, (0, 0, *image.size), 2)"  # EXTENT, BILINEAR


def chain(*stages):
    return parse_recipe("Chain", list(stages), (), str, default_params())


def findings_of(row, recipes, patch=None):
    """In this process, so that a backend can be changed for one row and not for its reference."""
    run_steps = steps_in_this_process("row", patch and (lambda patcher: patcher.setitem(*patch)))
    contexts = [context_of(recipe, size=224, batch=2) for recipe in recipes]
    contexts = {("row", context.recipe.name): context for context in contexts}
    files = [file_of(open_photograph("chelsea.png"))]
    findings = preflight_rows(contexts, {**ROWS, "row": row}, REFERENCES, files, run_steps)
    return {recipe: finding for (_, recipe), finding in findings.items()}


MISMATCHES = {
    "Pillow antialiases": (pillow, "Resize", lambda image, o: image.resize((224, 224), BILINEAR)),
    "torchvision antialiases": (torchvision, "Resize", lambda o: v2.Resize((224, 224))),
    "Kornia aligns corners": (kornia, "Resize", lambda o: ka.Resize((224, 224))),
    "half a level": (torchvision, "Solarize", lambda o: v2.RandomSolarize(0.5, p=1)),
    "a drawn threshold": (kornia, "Solarize", lambda o: ka.RandomSolarize(0.5, p=1)),
    "bilinear turns": (kornia, "Rotate", lambda o: ka.RandomRotation(o.degrees, p=1)),
    "clockwise": (pillow, "Rotate", lambda image, o: image.rotate(-random.uniform(*o.degrees))),
    "radius 5": (pillow, "Blur", lambda image, o: image.filter(ImageFilter.BoxBlur(5))),
    "a constant border": (kornia, "Blur", lambda o: ka.RandomBoxBlur((5, 5), "constant", p=1)),
    "a drawn factor": (torchvision, "Brightness", lambda o: v2.ColorJitter(brightness=0.2)),
    "another formula": (kornia, "Brightness", lambda o: ka.RandomBrightness((1.2, 1.2))),
    "a drawn quality": (kornia, "JpegCompression", lambda o: ka.RandomJPEG((5, 10))),
    "resizing for a crop": (pillow, "RandomCrop", lambda image, o: image.resize((o.size, o.size))),
    "a narrower range": (
        kornia,
        "RandomResizedCrop",
        lambda o: ka.Resize((224, 224), align_corners=False),
    ),
    "no border": (pillow, "Pad", lambda image, o: image),
    "the wrong side": (torchvision, "SmallestMaxSize", lambda o: v2.Resize(None, max_size=512)),
    "a small rectangle": (kornia, "Erasing", lambda o: ka.RandomErasing((0.02, 0.02), p=1)),
    "weak noise": (kornia, "GaussianNoise", lambda o: ka.RandomGaussianNoise(std=0.1, p=1)),
    "no hue": (
        kornia,
        "ColorJitter",
        lambda o: ka.ColorJitter(o.brightness, o.contrast, o.saturation),
    ),
    "two channels": (kornia, "ChannelDropout", lambda o: ka.RandomChannelDropout(2, p=1)),
    "nothing, where libraries only share an idea": (kornia, "Rain", lambda o: lambda image: image),
    "nothing, within the limit": (pillow, "UnsharpMask", lambda image, o: image),
}


@pytest.mark.parametrize("mismatch", MISMATCHES)
def test_the_gate_catches(mismatch):
    module, operation, builder = MISMATCHES[mismatch]
    recipe = {"RandomCrop": "RandomCrop224"}.get(operation, operation)
    row = Loader(f"{module.__name__.rpartition('.')[2]}_cpu")
    finding = findings_of(row, [recipe], (module.OPERATIONS, operation, builder))[recipe]
    assert (finding.error, finding.gates["shape"]["passed"]) == (None, True)
    assert finding.gates["same_work"]["passed"] is False, finding.gates["same_work"]


@pytest.mark.parametrize("implementation", ["torchvision_gpu", "kornia_gpu"])
@pytest.mark.exhaustive
def test_the_gpu_variants_pass_on_the_cpu_device(implementation):
    library = LIBRARIES[implementation]
    recipes = [name for name, one in builtin_recipes().items() if not library.why_unsupported(one)]
    findings = findings_of(Loader(implementation), recipes)
    assert {name: finding.faults() for name, finding in findings.items() if finding.faults()} == {}


@pytest.mark.parametrize(
    ("recipe", "code", "mark"),
    [
        ("HorizontalFlip", "ImageOps.mirror(image.crop((1, 2, 225, 226)))", "same"),
        ("HorizontalFlip", "image.crop((1, 2, 225, 226))", "different"),
        ("HorizontalFlip", "ImageOps.mirror(image.resize((224, 224)))", "different"),
        ("Resize", RESIZED, "same"),
        ("Resize", "image.resize((224, 224), 2)", "different"),
        ("Rotate", "image.crop((0, 0, 224, 224))", "different"),
        (chain("Resize", {"JpegCompression": {"quality": 90}}), RESIZED, "different"),
        (chain("Resize", {"Posterize": {"bits": 7}}), RESIZED, "different"),
        (chain("HorizontalFlip", "Resize"), RESIZED, "different"),
        (chain("Resize", "Equalize"), f"ImageOps.equalize({RESIZED})", "same"),
        (chain("Resize", {"Brightness": {"factor": [1, 1]}}), RESIZED, "same"),
    ],
)
def test_a_users_backend_is_judged_where_its_recipe_is_deterministic(recipe, code, mark):
    Path("mine.py").write_text(
        "from PIL import Image, ImageOps\n"
        f"def build(context):\n    return lambda path: (lambda image: {code})(Image.open(path))\n"
    )
    [finding] = findings_of(Loader("build", str(Path("mine.py").absolute())), [recipe]).values()
    assert finding.gates["same_work"]["mark"] == mark


@pytest.mark.parametrize("implementation", ["albumentationsx_cpu", "pillow_cpu", "dali_cpu"])
def test_a_users_chain_passes_with_neutral_ends_and_on_oblong_images(implementation):
    recipe = chain(
        {"Rotate90": {"turns": [1, 1]}}, "Affine", "Resize", {"Rotate": {"degrees": [0, 360]}}
    )
    [finding] = findings_of(Loader(implementation), [recipe]).values()
    assert finding.gates["same_work"]["mark"] == "same", finding.gates


def test_a_quarter_turn_that_keeps_an_oblong_canvas_is_caught():
    patch = (pillow.OPERATIONS, "Rotate90", lambda image, o: image.rotate(90 * o.turns[0]))
    [finding] = findings_of(Loader("pillow_cpu"), [chain("Rotate90", "Resize")], patch).values()
    assert finding.gates["same_work"]["mark"] == "different"


def test_a_fault_that_spoils_cuda_ends_the_process_and_is_not_blamed_on_later_steps(monkeypatch):
    patch = (pillow.OPERATIONS, "HorizontalFlip", Mock(side_effect=RuntimeError("its own fault")))
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.cuda, "synchronize", Mock(side_effect=RuntimeError("illegal access")))
    with pytest.raises(RuntimeError, match="illegal access"):
        findings_of(Loader("pillow_cpu"), ["HorizontalFlip", "VerticalFlip"], patch)


USERS = """
import os
from PIL import Image
from torchvision.transforms import v2

def build(context):
    crop = v2.RandomResizedCrop(224, antialias=False)
    plain = v2.Resize((224, 224), antialias=False)

    def load(path):
        image = v2.functional.pil_to_tensor(Image.open(path).convert("RGB"))
        return CODE

    return load
"""
LABELLED = "if path.startswith(os.getcwd()) else {}[path]"


@pytest.mark.parametrize(
    ("recipe", "code", "mark", "words"),
    [
        ("RandomResizedCrop", "crop(image)", "not assessed", "spread of draws are like"),
        ("RandomResizedCrop", "crop(image).flip(0)", "different", "reverse order"),
        ("RandomResizedCrop", "plain(image)", "different", "draws from one picture are the same"),
        (
            "RandomResizedCrop",
            "v2.RandomHorizontalFlip()(plain(image))",
            "different",
            "hardly move",
        ),
        (
            "Resize",
            "plain(image).flip(0)",
            "different",
            "likely cause: its channels are in reverse",
        ),
        ("Resize", "plain(image) / 255 / 8", "different", "likely cause: its values are 0.1"),
        ("Resize", "v2.Resize((224, 224))(image)", "different", "likely cause: it antialiases"),
        ("Resize", f"plain(image) {LABELLED}", "same", "from torchvision_cpu"),
        ("RandomResizedCrop", f"crop(image).flip(0) {LABELLED}", "different", "reverse order"),
    ],
)
def test_a_users_function_is_checked_on_random_recipes_and_told_the_cause(
    recipe, code, mark, words
):
    Path("mine.py").write_text(USERS.replace("CODE", code))
    [finding] = findings_of(Loader("build", str(Path("mine.py").absolute())), [recipe]).values()
    gate = finding.gates["same_work"]
    assert (gate["mark"], finding.error) == (mark, None) and words in gate["detail"], gate


@pytest.mark.parametrize("implementation", ["albumentationsx_cpu", "kornia_cpu"])
@pytest.mark.parametrize("operation", ["Resize", "RandomResizedCrop"])
def test_a_near_way_to_antialias_is_similar_and_says_how_near(implementation, operation):
    recipe = chain({operation: {"antialias": True}})
    [finding] = findings_of(Loader(implementation), [recipe]).values()
    gate = finding.gates["same_work"]
    assert gate["mark"] == "similar" and "of 255 from torchvision_cpu: " in gate["detail"], gate


BICUBIC = {"interpolation": "bicubic"}
TODAYS = [
    [{"SmallestMaxSize": {"pixels": 256, "antialias": True, **BICUBIC}}, "CenterCrop"],
    [{"Resize": BICUBIC}, {"GaussianBlur": {"sigma": [0.5, 2]}}],
    [{"RandomResizedCrop": {"antialias": True, **BICUBIC}}, "RandAugment", "TrivialAugment"],
    [
        "RandomCrop",
        {"Affine": {"degrees": [-20, 30], "scale": [0.8, 1.2], "shift": [[-9, 5], [7, 7]]}},
    ],
    ["RandomCrop", {"Affine": {"degrees": [5, 5], "shear": [[-10, 5], [0, 15]]}}],
    ["RandomCrop", "Mixup", "CutMix"],
]


@pytest.mark.slow
@pytest.mark.parametrize("implementation", [name for name in LIBRARIES if name.endswith("_cpu")])
def test_todays_operations_pass_on_every_library_that_has_them(implementation):
    recipes = [replace(chain(*stages), name=f"R{at}") for at, stages in enumerate(TODAYS)]
    able = [one for one in recipes if not LIBRARIES[implementation].why_unsupported(one)]
    findings = findings_of(Loader(implementation), able)
    assert len(findings) >= 3
    assert {name: finding.faults() for name, finding in findings.items() if finding.faults()} == {}
    assert findings["R3"].gates["same_work"]["mark"] == "same"


@pytest.mark.parametrize(
    ("operation", "builder"),
    [("Mixup", lambda o: v2.Identity()), ("CutMix", lambda o: v2.MixUp(alpha=o.alpha))],
)
def test_the_gate_catches_a_wrong_mixture(operation, builder):
    patch = (torchvision.OPERATIONS, operation, builder)
    [finding] = findings_of(
        Loader("torchvision_cpu"), [chain("RandomCrop", operation)], patch
    ).values()
    assert finding.gates["same_work"]["passed"] is False


def test_only_a_bicubic_resize_is_excused_by_its_kernel():
    recipes = [chain("Resize"), replace(chain({"Resize": BICUBIC}), name="Cubic")]
    findings = findings_of(Loader("pillow_cpu"), recipes).values()
    assert [one.gates["same_work"]["mark"] for one in findings] == ["same", "similar"]
