"""A registry, its baselines and the gate, through the real workflow."""

import json
import os
import platform
from pathlib import Path
from xml.etree import ElementTree

import pytest
import yaml

from cellbench.core.errors import BadInput
from cellbench.core.metrics import describe_precisely
from cellbench.storage.download import download
from support.web import serve

CPU = "x86" if platform.machine() == "x86_64" else "arm64"
NEGATE = "HloModule m\nENTRY e { x = f32[64] parameter(0)  ROOT y = f32[64] negate(x) }\n"
ENDLESS = """HloModule m
test { i = u64[] parameter(0)  n = u64[] constant(1)  ROOT t = pred[] compare(i, n), direction=NE }
body { i = u64[] parameter(0)  ROOT j = u64[] multiply(i, i) }
ENTRY e { i = u64[] parameter(0)  ROOT w = u64[] while(i), condition=test, body=body }"""


def benchmark(name, path, workflow="presubmit", category=f"cpu_{CPU}", flags=()):
    target = {"hardware_category": category, "workflow_type": workflow, "runtime_flags": [*flags]}
    artifact = {"input_format": "HLO_TEXT", "artifact_path": path}
    return {"name": name, "input_artifact": artifact, "hardware_targets": [target]}


def configure(project, benchmarks, **hlo):
    project.write("registry.yml", yaml.safe_dump({"benchmarks": benchmarks}))
    settings = {"registry": "registry.yml", "root": "programs", "seeds": [1], **hlo}
    project.configure(families=["hlo"], on_stale="retire", hlo=settings)


def test_from_no_baseline_to_a_regression_and_an_edited_program(project):
    program = project.write("programs/a.hlo", NEGATE)
    (project.root / "baselines").mkdir()
    file = project.write("baselines/presubmit_baseline.yml", "# Ours.\nab_x86_1h1d_presubmit:\n")
    configure(
        project,
        [benchmark("a", "a.hlo"), benchmark("b", "absent", category="GPU_B200")],
        baseline="baselines",
    )
    output = project.snakemake("gate", ok=False)
    assert "ab_x86_1h1d_presubmit baseline: baselines/presubmit_baseline.yml, line 2" in output
    assert "not run: hlo/jax/b_b200_1h1d_presubmit" in output
    assert "with no baseline" in project.cellbench("gate", "results", status=3)

    path = f"results/hlo/jax/a_{CPU}_1h1d_presubmit/seed1/batch1.json"
    assert "not steady enough" in project.cellbench("baseline", "--write")
    assert file.read_text().startswith("# Ours.\n")
    stored = project.cells()
    program.write_text(f"// A comment.\r\n{NEGATE}")
    project.snakemake("gate")
    assert project.cells() == stored

    file.write_text(f"a_{CPU}_1h1d_presubmit: {{CPU_TIME: {{baseline_ms: 1e-6, threshold: 0.3}}}}")
    program.write_text(NEGATE.replace("negate", "abs"))
    assert "Moved 1 stale" in project.snakemake("gate", ok=False)
    new_value = project.record(path)["metrics"]["cpu_time"]["value"]
    assert project.cells() != stored
    verdict = project.cellbench("gate", "results", status=1)
    shown = describe_precisely(new_value, "ms", digits=4)
    assert f"a_{CPU}_1h1d_presubmit/batch1 CPU_TIME: {shown} against a baseline of 1 ns" in verdict
    assert "threshold 30%" in verdict
    assert (
        ElementTree.parse(project.results / "verdict.xml").find("testsuite").get("failures") == "1"
    )


@pytest.mark.slow
def test_a_crash_and_a_time_limit_each_cost_one_cell(project):
    project.write("programs/a.hlo", NEGATE)
    project.write("programs/endless.hlo", ENDLESS)
    configure(
        project,
        [
            benchmark("dies", "a.hlo", "scheduled", flags=["--xla_nonsense"]),
            benchmark(
                "endless",
                "endless.hlo",
                "postsubmit",
                flags=["--hlo_argument_mode=use_zeros_as_input"],
            ),
            benchmark("sound", "a.hlo", "scheduled"),
        ],
        workflow=["postsubmit", "scheduled"],
        time_limit_minutes={"postsubmit": 0.08},
    )
    assert "time limit of 0.08 min" in project.snakemake("gate", ok=False)
    checks = json.loads((project.results / "verdict.json").read_text())["checks"]
    outcomes = {
        check["benchmark"].split("/")[2].partition("_")[0]: check["outcome"] for check in checks
    }
    assert outcomes == {"dies": "unconfirmed", "endless": "unconfirmed", "sound": "new"}


def test_an_artifact_in_a_bucket_is_fetched_again_only_when_it_has_changed(project, monkeypatch):
    remote = project.write("storage/bucket/my a.hlo", NEGATE)
    with serve(project.root / "storage") as address:
        monkeypatch.setenv("STORAGE_EMULATOR_HOST", address)
        configure(project, [benchmark("a", "gs://bucket/my a.hlo")])
        assert "Fetching" in project.snakemake("prepare")
        cached = download("gs://bucket/my a.hlo", Path("cache"))
        before = cached.stat().st_ino
        assert (
            download("gs://bucket/my a.hlo", Path("cache"), asks_again=True).stat().st_ino == before
        )
        remote.write_text("changed")
        os.utime(remote, (2**32, 2**32))
        download("gs://bucket/my a.hlo", Path("cache"), asks_again=True)
        remote.unlink()
        with pytest.raises(BadInput, match="cannot be fetched"):
            download("gs://bucket/my a.hlo", Path("cache"), asks_again=True)
    assert download("gs://bucket/my a.hlo", Path("cache"), asks_again=True).read_text() == "changed"
