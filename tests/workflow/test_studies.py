"""The three studies of the example driver and of jax, through the real workflow."""

import re
import subprocess
from pathlib import Path

import pandas as pd
import pytest

from cellbench import WORKFLOW_ROOT
from support.drivers import DENSE, dense_path


@pytest.mark.slow
def test_each_study_has_its_cells_a_table_and_a_plot_whatever_accept_says(project):
    source = str(WORKFLOW_ROOT / "examples" / "driver")
    recipes = ["startup-fp32", "deployment-fp32", "quality-fp32"]
    dense = {**DENSE, "implementations": ["example", "jax"], "recipes": recipes, "hidden": 16}
    dense |= {"launches": 1, "quality_epochs": 3, "quality_seeds": [42], "quality_rate": 0.01}
    example = {"backend": "driver", "source": source, "target": "dense_driver"}
    project.configure(
        families=["dense"], accept="valid", dense=dense, implementations={"example": example}
    )
    project.snakemake()
    assert {project.record(path)["status"] for path in project.cells()} == {"diagnostic"}
    assert len(project.status()["done"]) == 6

    startup, deployment, quality = (
        pd.read_csv(
            project.results / f"dense/{name.partition('-')[0]}.csv", index_col="implementation"
        )
        for name in recipes
    )
    samples = project.record(dense_path("jax", "startup-fp32", batch=2))["samples"]
    assert samples["before_main_ms"] < samples["startup_ms"] < samples["lifetime_ms"]
    assert startup["median_ms"]["jax"] == pytest.approx(samples["startup_ms"][0])
    assert (
        pd.isna(startup["notes"]["jax"]) and "no compilation cache" in startup["notes"]["example"]
    )

    binary = project.record(dense_path("example", "deployment-fp32", batch=2))["provenance"][
        "binary"
    ]
    listed = re.findall(r"=> (\S+)", subprocess.check_output(["ldd", binary], text=True))
    files = [binary, *(name for name in listed if not re.search(r"/lib[cm]\.so", name))]
    assert round(1e6 * deployment["size_mb"]["example"]) == sum(
        Path(f).stat().st_size for f in files
    )
    assert deployment["largest_parts"]["jax"].startswith("jaxlib ")

    assert (quality["mean"] > 85).all() and (quality["trivial"] < 55).all()
    assert quality["sd"].isna().all()
    plots = {path.stem for path in project.results.glob("dense/plots/*.svg")}
    assert plots == {"startup", "deployment", "quality"}
    assert (project.results / "report.html").read_text().count(" study; the tables have") == 3
