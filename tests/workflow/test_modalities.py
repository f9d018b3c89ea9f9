import pandas as pd
import pytest


@pytest.mark.slow
def test_bands_and_clips_share_one_run_and_one_report(project):
    tiny = {"limit": 2, "seeds": 1, "batch": 1, "workers": 1, "prefetch": 1, "size": 16}
    sections = {
        "9ch": {
            **tiny,
            "recipes": "VerticalFlip",
            "implementations": ["torchvision_cpu", "dali_gpu"],
        },
        "video": {**tiny, "recipes": "Invert", "implementations": "torchvision_cpu", "frames": 2},
    }
    project.configure(families=[*sections], **sections)
    project.snakemake("--config", "_9ch={channels: 4}")
    shapes = {"9ch": "1×4×16×16 float16", "video": "1×3×2×16×16 float16"}
    for path in project.cells():
        record = project.record(path)
        assert record["gates"]["shape"]["detail"].startswith(shapes.pop(record["cell"]["family"]))
        assert record["gates"]["same_work"]["mark"] == "same"
        assert "has no reader of its own" in record["notes"][-1]
    assert not shapes
    assert "not tried" in pd.read_csv(project.results / "9ch/coverage.csv")["reason"][1]
