"""`cellbench images`, through Snakemake."""

import json
import subprocess
import sys

import pytest
from PIL import Image

from support.project import BIN
from support.shards import jpeg

TRAIN = """
import sys
sys.modules["cellbench"] = None
import torch, torchvision
threads = torch.get_num_threads()
from loader import loader
model = torchvision.models.resnet18(num_classes=len(loader.classes))
first, second = list(loader), list(loader)
for images, labels in first:
    torch.nn.functional.cross_entropy(model(images), labels).backward()
assert len(first) == len(loader) and sum(len(labels) for _, labels in first) == 14
assert not torch.equal(first[0][0], first[1][0]) and not torch.equal(first[0][0], second[0][0])
assert loader.classes == ["cat", "dog"] and "OMP_NUM_THREADS" not in __import__("os").environ
"""


def images(project, *flags, status=0):
    settings = {"implementations": ["pillow_cpu", "dali_gpu"], "seeds": [1, 2], "workers": 1}
    words = ["my photos", "--batch=2", "--image-size=32", "--device=cpu", *flags]
    return project.run(
        [BIN / "cellbench", "images", *words, f"--set=rgb={json.dumps(settings)}"], status
    )


@pytest.mark.slow
def test_it_names_a_winner_with_its_gain_and_its_code_trains_a_stock_resnet(project):
    for at in range(11):
        (folder := project.root / "my photos" / ("cat", "dog")[at % 2]).mkdir(
            parents=True, exist_ok=True
        )
        (folder / f"{at}.jpg").write_bytes(jpeg(at))
    (folder / "cut.jpg").write_bytes(jpeg(0)[:200])
    Image.new("RGB", (40, 40)).save(folder / "0.png")
    output = images(project, "--code=loader.py")
    assert "It reads 12 files in 2 class(es): cat, dog" in output
    assert "simplejpeg cannot decode" in output and "a cell is missing" not in output
    assert "as fast as torchvision's ImageFolder with Pillow" in output
    rate = output.partition(" loads ")[2].partition(" images/s")[0]
    assert f"at {rate} samples/s over 2 seed(s)" in (project.root / "loader.py").read_text()
    for name in ("later.png", "a png.jpg"):  # of kinds that were not measured
        Image.new("RGB", (40, 40)).save(folder / name, "PNG")
    subprocess.run([sys.executable, "-c", TRAIN], cwd=project.root, check=True, env={})
    assert "nothing is overwritten" in images(project, "--code=loader.py", status=2)


def test_a_folder_that_is_not_there_is_bad_input(project):
    assert images(project, status=2).count("my photos does not exist") == 1


def test_code_is_refused_at_once_for_a_folder_of_splits(project):
    for split in ("Train", "val"):
        (project.root / "my photos" / split / "cat").mkdir(parents=True)
    assert "Name its folder Train" in images(project, "--code=loader.py", status=2)
