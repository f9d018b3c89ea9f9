"""The preflight and the production checks, through the real commands."""

import json
import re

import pandas as pd
import pytest

from cellbench import WORKFLOW_ROOT
from support.project import cell_path

NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.exhaustive
def test_every_pair_that_can_run_on_a_cpu_passes(project):
    project.configure({"implementations": "all", "recipes": "all", "size": 224})
    output = project.snakemake("preflight")
    assert len(re.findall("Preflight: trying", output)) == 6
    assert project.cells() == {}
    project.snakemake("replot")
    coverage = pd.read_csv(
        project.results / "rgb/coverage.csv", index_col=["implementation", "recipe"]
    )
    assert set(coverage[coverage["state"] == "missing"]["same_work"]) == {"same", "similar"}
    assert coverage[coverage["state"] == "unsupported"]["reason"].notna().all()
    assert coverage.loc[("pillow_cpu", "GaussianBlur"), "same_work"] == "similar"
    previews = (project.results / "report.html").read_text().count("data:image/jpeg")
    assert previews == (coverage["state"] == "missing").sum()


@pytest.mark.slow
def test_a_broken_contract_blocks_and_other_work_is_diagnostic(project):
    backends = """
        import os
        from PIL import Image

        def skips_the_flip(context):
            assert os.environ["ALBUMENTATIONS_NO_TELEMETRY"] == "1"
            return lambda path: Image.open(path).convert("RGB").crop((0, 0, 32, 32))

        def too_small(context):
            return lambda path: Image.new("RGB", (16, 16))
    """
    project.write("mine.py", backends)
    rows = {name: {"backend": f"mine.py:{name}"} for name in ("skips_the_flip", "too_small")}
    project.configure({"implementations": ["pillow_cpu", *rows]}, implementations=rows)
    assert "2 fault(s)" in project.snakemake("preflight", ok=False)
    assert "blocked by its preflight: the shape gate failed" in project.snakemake(ok=False)
    assert list(project.cells()) == [cell_path(), cell_path("skips_the_flip")]
    [reason] = project.record(cell_path("skips_the_flip"))["reasons"]
    assert reason.startswith("the same_work gate failed") and "unchanged" in reason
    summary = pd.read_csv(project.results / "rgb/summary.csv")
    assert list(summary["same_work"]) == ["same", "different"]
    assert pd.read_csv(project.results / "rgb/pairwise.csv").empty


def test_the_production_preset_is_listed_and_checked_with_no_gpu_and_no_data(project):
    preset = (WORKFLOW_ROOT / "config" / "rgb-l4.yaml").read_text()
    project.write("my.yaml", preset.replace("~/datasets", "absent").replace("s: 15", "s: 999"))
    project.commit()
    status = json.loads(project.cellbench("status", "--json", env=NO_GPU))
    assert len(status["missing"]) + 5 * len(status["unsupported"]) == 72 * 7 * 5
    listed = project.snakemake("--dry-run", env=NO_GPU)
    assert set(re.findall(r"output: (\S+batch256.json)", listed)) == set(status["missing"])
    assert "holds" in project.cellbench("check", "--anywhere")

    project.write("my.yaml", (project.root / "my.yaml").read_text().replace("dali_gpu", "dali"))
    output = project.cellbench("check", status=2, env=NO_GPU)
    for expected in (
        r"\(anywhere\) .*unknown implementation 'dali'",
        r"\(anywhere\) dirty tree",
        r"\(on this host\) .*needs a GPU",
        r"\(on this host\) .*ILSVRC2012_img_val.tar does not exist",
        r"\(on this host\) .*999 workers share",
    ):
        assert re.search(expected, output)
