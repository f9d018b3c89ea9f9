import hashlib
import io
import os
import shutil
import signal
import tarfile

import pytest
from PIL import Image

from support.project import Project, wait_for


def archive_of_images():
    packed, image = io.BytesIO(), io.BytesIO()
    Image.linear_gradient("L").save(image, "JPEG")
    with tarfile.open(fileobj=packed, mode="w") as archive:
        member = tarfile.TarInfo("one.jpg")
        member.size = image.tell()
        archive.addfile(member, io.BytesIO(image.getvalue()))
    return packed.getvalue()


@pytest.mark.slow
def test_an_empty_machine_measures_only_what_a_killed_one_had_not_uploaded(
    project, storage, tmp_path
):
    storage.write("images.tar", images := archive_of_images())
    rgb = {
        "seeds": [1, 2],
        "recipes": "Transpose",
        "data": "gs://bench/images.tar",
        "sha256": hashlib.sha256(images).hexdigest(),
    }
    project.configure(rgb, results="gs://bench/run")
    with project.start_snakemake() as run:
        wait_for(lambda: storage.cells() or run.poll() is not None)
        os.killpg(run.pid, signal.SIGKILL)
    before = storage.cells()
    assert len(before) == 1
    for folder in (project.root, tmp_path / "cache"):
        shutil.rmtree(folder)

    project = Project(project.root)
    project.configure(rgb, results="gs://bench/run")
    assert "1 stored, 1 to measure" in project.snakemake()
    assert len(storage.cells()) == 2 and before.items() <= storage.cells().items()
    assert b"1 images from gs://bench/images.tar" in storage.read("run/report.html")
