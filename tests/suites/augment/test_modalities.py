"""The 9ch, video and volume families: odd files, meanings by NumPy and SciPy, and the gate."""

import json
import random
from collections import Counter
from dataclasses import replace
from pathlib import Path

import nibabel
import numpy as np
import pytest
import tifffile
import torch
from scipy import ndimage

from cellbench.config.arguments import ConfigArguments
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.suites.augment.backends.interface import Backend
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.contract import undo_normalize
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.data.video import write_clip
from cellbench.suites.augment.implementations import Loader
from cellbench.suites.augment.loader import open_batches
from cellbench.suites.augment.modalities import MODALITIES
from support.preflight import steps_in_this_process

pytestmark = pytest.mark.heavy

NOISE = np.random.default_rng(0)


def on_the_cpu(name):
    return [row for row in MODALITIES[name].libraries if row != "dali_gpu"]


def family_of(name, own=None, **settings):
    settings = {"workers": 0, "seeds": 1, "batch": 1, "limit": 50, **settings}
    overrides = ["device=cpu", f"_{name}={json.dumps(settings)}".removeprefix("_" * name.isalpha())]
    overrides += [f"implementations={json.dumps(own)}"] if own else []
    return load_matrix(ConfigArguments((), tuple(overrides))).family(name)


def outputs(family, implementation):
    """By the file's name: its sample from 0 to 1, with the channels last."""
    dataset = family.prepare()
    files = read_manifest(dataset.manifest).files
    first = family.cells()[0]
    assignment = family.assignment(replace(first, implementation=implementation), dataset)
    context = replace(Context.from_json(assignment["context"]), batch=len(files))
    batch = next(open_batches(Backend(**assignment["backend"]), context, files))
    values = undo_normalize(batch.movedim(1, -1), context).numpy()
    return {Path(file.path).resolve().name: one for file, one in zip(files, values, strict=True)}


def marks(family, implementations, patch=None):
    """The preflight in this process, so that a backend can be changed for the row `changed`."""
    run_steps = steps_in_this_process(
        "changed", patch and (lambda patcher: patcher.setattr(*patch))
    )
    family.device_kind = "cuda"  # to list the GPU variants too
    family.implementations = implementations
    cells = family.cells()
    family.device_kind = "cpu"
    findings = family.preflight(cells, family.prepare(), run_steps)
    return {
        pair: found.faults() or found.gates["same_work"]["mark"] for pair, found in findings.items()
    }


@pytest.fixture
def data():
    Path("my data").mkdir()
    return Path("my data")


@pytest.mark.parametrize(("name", "least"), [("9ch", 15), ("video", 12), ("volume", 8)])
@pytest.mark.exhaustive
def test_every_pair_that_can_run_on_a_cpu_does_the_same_work(name, least):
    small = {"video": {"frames": 3}}.get(name, {})
    family = family_of(name, recipes="all", limit=1, size=32, **small)
    found = marks(family, on_the_cpu(name))
    similar = {pair: "similar" for pair in found if pair[0][:5] == "monai" and "Gamma" in pair[1]}
    assert {pair: mark for pair, mark in found.items() if mark != "same"} == similar
    assert len({recipe for _, recipe in found}) >= least


@pytest.mark.parametrize("implementation", on_the_cpu("9ch"))
def test_bands_come_out_alike_from_any_form_and_unusable_files_are_named(implementation, data):
    bands = NOISE.integers(256, size=(12, 16, 5), dtype=np.uint8)
    deep, first = bands.astype(np.uint16) * 257, np.moveaxis(bands, -1, 0)
    tifffile.imwrite(data / "last.TIF", deep, photometric="minisblack", planarconfig="contig")
    tifffile.imwrite(
        data / "planes.tiff",
        first,
        photometric="minisblack",
        planarconfig="separate",
        compression="lzw",
    )
    tifffile.imwrite(data / "pages", first, photometric="minisblack", metadata=None)
    np.save(data / "first.npy", first)
    np.save(data / "big-endian.npy", deep.astype(">u2"))
    np.save(data / "fortran.npy", np.asfortranarray(bands))
    np.save(data / "three.npy", bands[..., :3])
    np.save(data / "float.npy", bands / 255)
    np.save(data / "cube.npy", bands[:5])
    np.save(data / "objects.npy", np.array([{}]))
    (data / "cut.tif").write_bytes((data / "last.TIF").read_bytes()[:900])
    family = family_of("9ch", data=str(data), channels=5, size=16, recipes="HorizontalFlip")
    found = outputs(family, implementation)
    assert len(found) == 6
    for name, values in found.items():
        assert (
            np.abs(values - np.pad(bands, ((2, 2), (0, 0), (0, 0)))[:, ::-1] / 255).max() < 0.002
        ), name
    left_out = family.prepare().left_out
    assert {*left_out} == {"three.npy", "float.npy", "cube.npy", "objects.npy", "cut.tif"}
    assert "set bands" in left_out["cube.npy"]
    assert (
        "cube.npy"
        not in family_of("9ch", data=str(data), channels=5, bands="last").prepare().left_out
    )


@pytest.mark.parametrize("form", ["uint8.tif", "first.npy", "last.npy"])
def test_dali_reads_one_kind_of_file_itself(form, data):
    bands = NOISE.integers(256, size=(16, 16, 9), dtype=np.uint8)
    if form == "uint8.tif":
        tifffile.imwrite(
            data / form, bands, photometric="minisblack", planarconfig="contig", compression="lzw"
        )
    else:
        np.save(
            data / form,
            np.moveaxis(bands, -1, 0).copy() if form == "first.npy" else bands * np.uint16(257),
        )
    family = family_of("9ch", data=str(data), size=16, recipes="RandomCrop224")
    assert np.abs(outputs(family, "dali_cpu")[form] - bands / 255).max() < 0.002
    assert (
        "tifffile" not in family.program(Cell("", "dali_cpu", "", 0, 1), family.prepare()).imports
    )


@pytest.mark.parametrize("implementation", on_the_cpu("video"))
def test_frames_are_evenly_spaced_in_long_short_and_uneven_clips(implementation, data):
    def clip(count):
        return [np.full((32, 48, 3), 20 + 10 * number, np.uint8) for number in range(count)]

    write_clip(data / "long.MP4", clip(13), range(13), qp="4")
    write_clip(data / "uneven.mp4", clip(13), (number**2 for number in range(13)), qp="4")
    write_clip(data / "short.avi", clip(3), range(3), qp="4")
    write_clip(data / "xvid.avi", clip(13), range(13), "mpeg4")
    write_clip(data / "one.mp4", clip(1), range(1), qp="4")
    (data / "cut.mp4").write_bytes((data / "long.MP4").read_bytes()[:-300])
    (data / "list.mp4").write_text("ffconcat version 1.0\nfile one.mp4\n")
    family = family_of("video", data=str(data), frames=5, size=32, recipes="Resize")
    found = outputs(family, implementation)
    numbers = {
        name: np.round((255 * one.mean((1, 2, 3)) - 20) / 10).tolist()
        for name, one in found.items()
    }
    assert numbers == {
        **{name: [0, 3, 6, 9, 12] for name in ("long.MP4", "uneven.mp4", "xvid.avi")},
        "short.avi": [0, 1, 1, 2, 2],
        "one.mp4": [0] * 5,
    }
    assert {*family.prepare().left_out} == {"cut.mp4", "list.mp4"}


def test_the_gate_fails_a_backend_that_draws_for_each_frame_or_picks_other_frames():
    from cellbench.suites.augment.backends import readers
    from cellbench.suites.augment.backends.video import kornia

    changed = {"changed": {"backend": "kornia_cpu"}}
    family = family_of("video", changed, recipes="Rotate", limit=1, size=32, frames=4)
    [[fault]] = marks(family, ["changed"], (kornia, "_build_step", kornia.rgb.build_step)).values()
    assert "draws anew for each frame" in fault
    first_frames = (
        readers,
        "frame_numbers",
        lambda file, c: [min(n, file.frames - 1) for n in range(c.frames)],
    )
    [[fault]] = marks(family, ["changed"], first_frames).values()
    assert "of 40 frames it picks [0, 1, 2, 3], and not [0, 13, 26, 39]" in fault


def test_a_users_function_for_clips_is_held_to_the_same_rules():
    Path("mine.py").write_text(
        "import av, numpy as np\n"
        "def build(context):\n"
        "    def load(path):\n"
        "        frames = [f.to_ndarray(format='rgb24') for f in av.open(path).decode(video=0)]\n"
        "        chosen = np.linspace(0, len(frames) - 1, context.frames) + 0.5\n"
        "        return np.stack([frames[int(n)][:32, :32] for n in chosen])\n"
        "    return load\n"
    )
    mine = {"mine": {"backend": "mine.py:build"}}
    family = family_of(
        "video", mine, recipes=["RandomCrop224", "VerticalFlip"], limit=1, size=32, frames=4
    )
    crop, flip = marks(family, ["mine"]).values()
    assert crop == "same" and "VerticalFlip leaves the image unchanged" in flip[0]


@pytest.mark.parametrize("implementation", on_the_cpu("volume"))
def test_volumes_come_out_alike_from_any_form_centred_in_the_crop(implementation, data):
    stored = NOISE.integers(-500, 500, (8, 12, 10), np.int16)
    real = 2.0 * stored + 100

    def save(name, values, form=nibabel.Nifti1Image, affine=None, scale=(1, 0)):
        image = form(values, np.diag([-1, 2, 3, 1]) if affine is None else affine)
        image.header.set_slope_inter(*scale)
        nibabel.save(image, data / name)

    save("scaled.nii.gz", stored, scale=(2, 100))
    (data / "scaled.nii.gz").rename(data / "SCALED.NII.GZ")
    save("float.nii", real.astype(np.float32))
    save("second.nii", real, nibabel.Nifti2Image)
    save("tilted.nii", real, affine=np.eye(4) + np.eye(4, k=1) / 4)
    save("one time.nii", real[..., None])
    np.save(data / "array.npy", real)
    save("series.nii", np.stack([real, real], -1))
    save("nan.nii", np.where(stored > 0, real, np.nan))
    (data / "cut.nii").write_bytes((data / "float.nii").read_bytes()[:999])
    family = family_of("volume", data=str(data), size=12, recipes="Flip", value_range=[-500, 500])
    found = outputs(family, implementation)
    expected = np.pad(np.clip((real + 500) / 1000, 0, 1), ((2, 2), (0, 0), (1, 1)))[::-1]
    assert len(found) == 6
    for name, values in found.items():
        assert np.abs(values[..., 0] - expected).max() < 0.002, name
    assert {*family.prepare().left_out} == {"series.nii", "nan.nii", "cut.nii"}


def turned(volume):
    """By 25° from axis 0 towards axis 1, and 1.2 times as large."""
    cosine, sine = np.cos(np.radians(25)), np.sin(np.radians(25))
    back = np.array([[cosine, sine, 0], [-sine, cosine, 0], [0, 0, 1]]) / 1.2
    return ndimage.affine_transform(volume, back, 11.5 - back @ np.full(3, 11.5), order=1)


@pytest.mark.parametrize(
    ("stage", "meaning"),
    [
        ({"Affine3D": {"degrees": [25, 25]}}, turned),
        ({"Rotate90": {"turns": [1, 1]}}, np.rot90),
        ({"GaussianBlur3D": {"sigma": [1, 1]}}, lambda volume: ndimage.gaussian_filter(volume, 1)),
        ({"Gamma": {"exponent": [2, 2]}}, np.square),
    ],
)
def test_the_volume_reference_does_what_each_meaning_says(stage, meaning, data):
    np.save(data / "a.npy", volume := NOISE.random((24, 24, 24)))
    recipes = [{"Mine": ["RandomCrop", stage]}]
    family = family_of("volume", data=str(data), size=24, recipes=recipes, value_range=[0, 1])
    found = outputs(family, "albumentationsx_cpu")["a.npy"][..., 0]
    assert np.abs(found - meaning(volume))[4:-4, 4:-4, 4:-4].max() < 0.01


@pytest.mark.parametrize("implementation", on_the_cpu("volume"))
def test_forked_workers_draw_apart(implementation, data):
    np.save(data / "a.npy", NOISE.random((24, 24, 24)))
    family = family_of("volume", data=str(data), size=8, recipes="RandomCrop96", workers=2)
    dataset = family.prepare()
    assignment = family.assignment(
        replace(family.cells()[0], implementation=implementation), dataset
    )
    files = read_manifest(dataset.manifest).files * 4
    random.seed(0)
    batches = open_batches(
        Backend(**assignment["backend"]), Context.from_json(assignment["context"]), files
    )
    assert len(torch.cat([batch.clone() for batch in batches]).unique(dim=0)) == 4


def test_a_family_that_lacks_a_part_or_has_other_operations_is_refused(monkeypatch):
    with pytest.raises(BadInput, match="unknown operation 'Hue'"):
        family_of("9ch", recipes=[{"Mine": ["Resize", "Hue"]}])
    with pytest.raises(BadInput, match="each of the 9 channel"):
        family_of("9ch", mean=[0.1, 0.2, 0.3])
    monkeypatch.setitem(MODALITIES, "video", replace(MODALITIES["video"], references=()))
    with pytest.raises(BadInput, match="not runnable: it lacks a reference"):
        family_of("video").prepare()


@pytest.mark.parametrize(
    ("family", "row", "kinds", "cause"),
    [
        ("rgb", "kornia_cpu", ["JPEG RGB", "JPEG CMYK"], "usual decoder cannot read JPEG CMYK"),
        ("9ch", "dali_gpu", ["TIFF uint8 last", "NPY uint8 last"], "takes one kind of file"),
        ("video", "torchvision_cpu", ["h264"], "has no reader of its own"),
    ],
)
def test_a_second_decoder_is_noted_with_its_true_cause(family, row, kinds, cause):
    [note] = Loader(row, family=family).describe_decoding(Counter(kinds))
    assert cause in note
