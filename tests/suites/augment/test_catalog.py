import re

import pytest
import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.suites.augment.catalog import default_params, parse_recipe
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.operations import OPERATIONS

LETTERS = {
    "A": "albumentationsx_cpu",
    "P": "pillow_cpu",
    "T": "torchvision_cpu",
    "t": "torchvision_gpu",
    "K": "kornia_cpu",
    "k": "kornia_gpu",
    "D": "dali_gpu",
}
# The pairs of the Albumentations team's benchmark.
PUBLISHED = {
    "APTtKkD": "Resize RandomCrop224 RandomResizedCrop HorizontalFlip VerticalFlip Rotate Affine "
    "GaussianBlur Equalize Brightness Contrast",
    "APTtD": "Pad",
    "ATtK": "Perspective",
    "ATtKk": "Elastic ChannelShuffle Sharpen",
    "ATtKkD": "ColorJitter ColorJiggle",
    "APTtKk": "Grayscale Invert Posterize Solarize AutoContrast",
    "AKk": "RGBShift RandomGamma PlankianJitter MotionBlur ChannelDropout GaussianIllumination "
    "PlasmaBrightness PlasmaContrast PlasmaShadow Rain Snow OpticalDistortion ThinPlateSpline "
    "LongestMaxSize SmallestMaxSize RandomRotate90 RandomJigsaw",
    "AKkD": "GaussianNoise CLAHE Hue SaltAndPepper",
    "ATtKD": "Erasing",
    "APTKkD": "JpegCompression",
    "APKk": "MedianBlur Blur",
    "AK": "LinearIllumination CornerIllumination",
    "APKkD": "Saturation",
    "APKD": "Shear",
    "ATt": "PhotoMetricDistort",
    "AP": "Transpose EnhanceEdge EnhanceDetail UnsharpMask",
}


def family_of(tmp_path, recipes):
    (tmp_path / "my.yaml").write_text(f"rgb:\n  implementations: all\n  recipes:{recipes}")
    return load_matrix(ConfigArguments((tmp_path / "my.yaml",), ("device=cpu",))).family("rgb")


def test_the_production_preset_has_every_published_pair():
    published = {
        (LETTERS[letter], recipe)
        for letters, recipes in PUBLISHED.items()
        for recipe in recipes.split()
        for letter in letters
    }
    preset = load_matrix(ConfigArguments((WORKFLOW_ROOT / "config" / "rgb-l4.yaml",)))
    assert len(published) == 253
    rows = {(c.implementation.replace("nvjpeg", "gpu"), c.recipe) for c in preset.cells()}
    later = "CenterCrop Crop CropAndPad LetterBox PadIfNeeded ChannelSwap Colorize Dithering Emboss"
    later += " Morphological RandomScale RandomSizedCrop CoarseDropout PixelSpread ShiftScaleRotate"
    assert published <= rows
    assert {recipe for _, recipe in rows} == {*later.split(), *(recipe for _, recipe in published)}


@pytest.mark.parametrize("name", ["resnet18-l4", "resnet50-l4", "cpu"])
def test_each_preset_with_a_training_step_lists_its_cells(name):
    preset = load_matrix(ConfigArguments((WORKFLOW_ROOT / "config" / f"train-{name}.yaml",)))
    family, cells = preset.family("rgb"), preset.cells()
    assert {cell.recipe for cell in cells} == {*family.recipes} and not preset.config_problems
    assert family.demands(cells[0]).required_metrics[0] == "share_of_step"


def test_backends_speak_only_of_known_operations():
    for library in LIBRARIES.values():
        has = library.table("OPERATIONS")
        assert has <= OPERATIONS.keys()
        assert library.table("UNSUPPORTED").keys() <= OPERATIONS.keys() - has
        for table in ("NOT_ON_DEVICE", "ONLY_WITH", "SIMILAR", "LIMITS"):
            assert library.table(table).keys() <= has


def test_a_users_chain_runs_on_every_library_that_has_its_operations(tmp_path):
    chain = """
      - Resize
      - Mine:
          - randomresizedcrop: {area: 0.5}
          - Solarize: {p: 0.2}
      - Smooth: [Resize: {antialias: true}]
    """
    family = family_of(tmp_path, chain)
    cell, *_ = cells = [cell for cell in family.cells() if cell.recipe == "Mine"]
    able = {"albumentationsx_cpu", "pillow_cpu", "torchvision_cpu", "kornia_cpu"}
    assert {cell.implementation for cell in cells} == able
    assert family.why_unsupported("dali_cpu", "Mine") == "dali has no Solarize"
    assert not family.why_unsupported("albumentationsx_cpu", "Smooth")
    assert family.work(cell)["recipe"] == [
        {
            "name": "RandomResizedCrop",
            "params": {
                "area": [0.5, 0.5],
                "ratio": [0.75, 1.3333],
                "antialias": False,
                "interpolation": "bilinear",
            },
            "p": 1,
        },
        {"name": "Solarize", "params": {"level": 128}, "p": 0.2},
    ]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("Mine: [HorizontalFlip]", "samples would differ in size"),
        ("Mine: [RandomCrop, Pad]", "samples would differ in size"),
        ("Mine: [RandomCrop, Normalize]", "leave Normalize out"),
        ("Mine: [RandomCrop, Solarise]", "Did you mean Solarize"),
        ("Mine: [RandomCrop, Rotate: {degree: 3}]", "Did you mean degrees"),
        ("Mine: [RandomCrop, Rotate: {degrees: [9, 3]}]", r"a range is \[low, high\]"),
        ("Mine: [Resize, ColorJitter: {brightness: 0.4}]", r"brightness: .*\[0.6, 1.4\]"),
        ("Mine: [Resize, ColorJitter: {hue: [-0.1, 0.05]}]", r"in turns. Write \[-36, 18\]"),
        ("Mine: [Resize, Affine: {shear: []}]", "shear"),
        ("Mine: [Resize, Hue: {degrees: much}]", "valid number"),
        ("Mine: [RandomCrop, Rotate: 30]", "needs 'key: value' pairs"),
        ("Mine: [RandomCrop, Blur: {kernel: 4}]", "should be odd"),
        ("Mine: [RandomCrop, Invert: {p: 50}]", "less than or equal to 1"),
        ("Mine: [RandomCrop: {p: 0.5}]", "must have p: 1"),
        ("Mine: [{RandomCrop: null, Invert: null}]", "a stage is one operation"),
        ("Mine: [RandomCrop, Mixup, Invert]", "Put them last"),
        ("Mine: RandomCrop", "a recipe is a list"),
        ("resize: [Resize]", "name is taken"),
        ("mixup: [Resize]", "name is taken"),
        ("../x: [Resize]", "single dots"),
    ],
)
def test_a_wrong_chain_is_refused_at_its_line(tmp_path, entry, message):
    with pytest.raises(BadInput, match=f"my.yaml, line 5: rgb.recipes.*{message}"):
        family_of(tmp_path, f"\n    - Rotate\n    - {entry}")


def test_a_stage_holds_every_parameter_and_a_range_makes_it_drawn(tmp_path):
    chains = """
      - Plain: [Resize: {interpolation: Bilinear}, GaussianBlur: {sigma: 1}]
      - Drawn: [Resize: {interpolation: bicubic}, Affine: {scale: [1, 2], shift: [[-3, 3], 0]}]
    """
    family = family_of(tmp_path, chains)
    plain, drawn = ([s["params"] for s in family.work(c)["recipe"]] for c in family.cells()[:6:3])
    assert plain == [{"antialias": False, "interpolation": "bilinear"}, {"sigma": 1, "kernel": 5}]
    assert drawn[0] == {"antialias": False, "interpolation": "bicubic"}
    assert {key: ends for key, ends in drawn[1].items() if any(ends)} == {
        "scale": [1, 2],
        "shift_x": [-3, 3],
    }


def test_a_spec_holds_each_setting_at_its_default_too(tmp_path):
    family = family_of(tmp_path, " [all]")
    assert len(family.recipes) == 72
    cell = family.cells()[0]
    usual = {"decoder": "own", "format": "files", "page_cache": "warm", "size": 224}
    assert usual.items() <= family.work(cell)["settings"].items()
    assert family.program(cell, None).variant == {"decoder": "own"}


def stage_of(text, family="rgb"):
    chain = ["Resize", yaml.safe_load(text)]
    return parse_recipe("Mine", chain, (), str, default_params(family), family).stages[1]


@pytest.mark.parametrize(
    ("stage", "number", "drawn", "fixed"),
    [
        ("ColorJitter: {brightness: %s}", 0.4, "[0.6, 1.4]", "[0.4, 0.4]"),
        ("ColorJitter: {contrast: %s}", 0, "[1, 1]", "[0, 0]"),
        ("ColorJitter: {saturation: %s}", "'1.5'", "[0, 2.5]", "[1.5, 1.5]"),
        ("ColorJitter: {hue: %s}", 0.1, "[-36, 36]", "[36, 36]"),
        ("PhotoMetricDistort: {hue: %s}", 18, "[-18, 18]", "[18, 18]"),
        ("Brightness: {factor: %s}", 0.2, "[0.8, 1.2]", "[0.2, 0.2]"),
        ("Contrast: {factor: %s}", 1, "[0, 2]", "[1, 1]"),
        ("Saturation: {factor: %s}", 0.5, "[0.5, 1.5]", "[0.5, 0.5]"),
        ("Hue: {degrees: %s}", 20, "[-20, 20]", "[20, 20]"),
        ("Rotate: {degrees: %s}", 30, "[-30, 30]", "[30, 30]"),
        ("Shear: {degrees: %s}", -5, "[-5, 5]", "[-5, -5]"),
        ("Affine: {degrees: %s}", 10, "[-10, 10]", "[10, 10]"),
        ("Affine: {shear: %s}", 5, "[[-5, 5], [-5, 5]]", "[[5, 5], [5, 5]]"),
        ("Affine: {shift: %s}", "[[1, 2], 7]", "[[1, 2], [-7, 7]]", "[[1, 2], [7, 7]]"),
        ("RandomAffine: {shift_x: %s}", 8, "[-8, 8]", "[8, 8]"),
        ("Rotate90: {turns: %s}", 3, "[0, 3]", "[3, 3]"),
        ("Gamma: {exponent: %s}", 2, "[0.5, 2]", "[2, 2]"),
        ("MotionBlur: {direction: %s}", 0.5, "[-0.5, 0.5]", "[0.5, 0.5]"),
        ("CLAHE: {clip: %s}", 4, "[1, 4]", "[4, 4]"),
        ("Affine3D: {degrees: %s}", 10, "[-10, 10]", "[10, 10]"),
    ],
)
def test_a_number_that_libraries_read_as_a_range_is_refused_with_both_spellings(
    stage, number, drawn, fixed
):
    family = "volume" if "3D" in stage else "rgb"
    with pytest.raises(BadInput, match=re.escape(f"Write {drawn} to draw it, or {fixed} to fix")):
        stage_of(stage % number, family)
    assert stage_of(stage % drawn, family) != stage_of(stage % fixed, family)


@pytest.mark.parametrize(
    ("operation", "key", "drawn"),
    [
        ("Affine3D", "scale", "[0.2, 1.8]"),
        ("GaussianBlur3D", "sigma", "[0, 0.8]"),
        ("GaussianNoise", "std", "[0, 0.8]"),
    ],
)
def test_a_number_that_torchio_draws_from_must_be_fixed_in_writing(operation, key, drawn):
    with pytest.raises(BadInput, match=re.escape(drawn) + r".* write \[0.8, 0.8\]"):
        stage_of(f"{operation}: {{{key}: 0.8}}", "volume")
    with pytest.raises(BadInput, match="cannot be drawn here"):
        stage_of(f"{operation}: {{{key}: [0.8, 0.9]}}", "volume")
    assert stage_of(f"{operation}: {{{key}: [0.8, 0.8]}}", "volume").params[key] == 0.8


@pytest.mark.parametrize("family", ["rgb", "9ch", "video"])
def test_an_affine_whose_ranges_have_equal_ends_stays_fixed(family):
    stage = stage_of("Affine: {degrees: [10, 10], shear: [0, [5, 5]]}", family)
    assert (stage.name, stage.is_random) == ("Affine", False)
    assert stage.params == {"degrees": 10, "shift": [0, 0], "scale": 1, "shear": [0, 5]}


def test_a_number_with_one_reading_is_taken():
    assert stage_of("ColorJitter: {hue: 0}").params["hue"] == [0, 0]
    assert stage_of("JpegCompression: {quality: 70}").params["quality"] == [70, 70]
    assert stage_of("GaussianNoise: {std: 0.1}").params["std"] == 0.1


def test_a_size_may_be_oblong_and_a_list_stays_a_sweep(tmp_path):
    arguments = ConfigArguments((), ("device=cpu", "rgb={size: [64, 64x32, 32X32]}"))
    families = load_matrix(arguments).families
    assert [family.name for family in families] == ["rgb@size64", "rgb@size-64x32", "rgb@size32"]
    assert "not square" in families[1].why_unsupported("pillow_cpu", "Transpose")
