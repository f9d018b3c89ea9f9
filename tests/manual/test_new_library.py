"""The steps of adding an image library in docs/contributing.md, in a copy of the workflow."""

import shutil
import sys

import pytest
import skimage

from cellbench import WORKFLOW_ROOT
from cellbench.plan.pins import lock_file_problems
from support.project import cell_path

BACKEND = """
import numpy as np
import torch
from skimage import io, transform

REVISION = 1
ONLY_WITH = {"Resize": {"antialias": [False]}}
OPERATIONS: dict = {
    "Resize": lambda image, o: transform.resize(
        image, (o.size, o.size), order=1, mode="edge", anti_aliasing=False
    ),
}


def build_sample(stages, context, on_device):
    def sample(file):
        image = io.imread(file.path)
        image = np.dstack([image] * 3) if image.ndim == 2 else image
        for stage in stages:
            image = OPERATIONS[stage.name](image, context.arguments(stage))
        return torch.from_numpy(image).float().permute(2, 0, 1)

    return sample
"""
ROW = '\nLIBRARIES = {\n    "skimage_cpu": Library("skimage", ("skimage",), sample_bytes=4),'


@pytest.mark.manual
def test_a_library_is_a_backend_file_a_conda_file_and_a_line_in_a_table(project, tmp_path):
    copy = tmp_path / "copy"
    shutil.copytree(WORKFLOW_ROOT, copy, ignore=shutil.ignore_patterns(".*", "results", "tests"))
    suite = copy / "workflow/scripts/cellbench/suites/augment"
    (suite / "backends/skimage.py").write_text(BACKEND)
    table = suite / "libraries.py"
    table.write_text(table.read_text().replace("\nLIBRARIES = {", ROW))
    pins = f"      - scikit-image=={skimage.__version__}\n      - only-here==1.0\n"
    (copy / "envs/skimage.yaml").write_text((copy / "envs/torch.yaml").read_text() + pins)
    assert lock_file_problems(copy) == []

    project.configure({"implementations": "skimage_cpu", "recipes": ["Resize", "Rotate"]})
    command = [sys.executable, "-m", "snakemake", "-s", copy / "Snakefile", "--cores", "1"]
    env = {"PYTHONPATH": str(copy / "workflow/scripts")}
    assert "1 unsupported row" in project.run([*command, "--configfile", "my.yaml"], 0, env)
    record = project.record(cell_path("skimage_cpu", "Resize"))
    assert record["gates"]["same_work"]["mark"] == "same"
    assert record["spec"]["subject"]["libraries"]["scikit-image"] == skimage.__version__
