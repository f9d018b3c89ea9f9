"""A suite from outside plugs in, and a broken one costs only its own family."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import cellbench.suite
from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.plan.suites import registry
from cellbench.storage.verdict_file import read_verdict
from support.jobs import write


def test_the_example_is_measured_resumed_paired_gated_trended_and_shown(project, tmp_path):
    source = shutil.copytree(WORKFLOW_ROOT / "examples" / "compression", tmp_path / "example")
    install = ["install", "--no-deps", "--no-build-isolation", "--no-index", "--target", "site"]
    subprocess.run([sys.executable, "-m", "pip", *install, source], check=True)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    pair = {"family": "compression", "baseline": "lzma", "candidate": "zlib", "turn_seconds": 0.01}
    project.configure(
        families=["compression"],
        compression={"implementations": "zlib", "recipes": "prose", "seeds": 1, "kilobytes": 16},
        compare=[{**pair, "tolerance": {"shrink_factor": 0.005}}],
    )
    project.snakemake("gate", ok=False, env=env)
    checks = json.loads((project.results / "verdict.json").read_text())["checks"]
    assert [c["outcome"] for c in checks if c["name"] == "shrink_factor"] == ["regression"]
    before = project.cells()
    (project.root / (lost := "results/compression/zlib/prose/seed1/batch1.json")).unlink()
    assert "1 to measure" in project.snakemake(env=env)
    assert {**project.cells(), lost: before[lost]} == before
    factor = project.record(lost)["metrics"]["shrink_factor"]["value"]
    summary = pd.read_csv(project.results / "compression" / "summary.csv")
    assert list(summary["shrink_factor_median"]) == [pytest.approx(factor)]
    assert "Shrink factor" in (project.results / "report.html").read_text()

    # The results explain the metric, so the rest needs the suite no more.
    project.cellbench("history", "h.parquet", "--add", "results", "--label", "a", "--plots", "out")
    assert (
        "shrink_factor" in (project.root / "out/compression__zlib__prose__batch1.svg").read_text()
    )
    assert "shrink_factor" in project.cellbench("export", "results", "--format", "github-bigger")


@pytest.fixture
def plug_in(monkeypatch):
    def plug_in(code):
        write("site/odd_suite.py", f"from cellbench.suite import *\n{code}")
        write("site/odd-1.dist-info/METADATA", "Name: odd\nVersion: 1")
        write("site/odd-1.dist-info/entry_points.txt", "[cellbench.suites]\nodd = odd_suite:SUITE")
        monkeypatch.syspath_prepend(Path("site").absolute())
        registry.cache_clear()

    yield plug_in
    sys.modules.pop("odd_suite", None)
    registry.cache_clear()


def matrix_of(*overrides):
    return load_matrix(ConfigArguments((), ("device=cpu", *overrides)))


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import absent", "No module named 'absent'"),
        ("raise SystemExit", "SystemExit"),
        ("SUITE = 1", "names no cellbench.suite.Suite"),
        ("SUITE = Suite({'rgb': Family}, None)", "the name rgb is taken"),
        ("SUITE = Suite({}, None, {'energy': Metric('W', True, '')})", "the name energy is taken"),
        ("class F(Family): backends = ()\nSUITE = Suite({'odd': F}, None)", "settings_model"),
    ],
)
def test_a_broken_suite_costs_only_its_own_family(plug_in, code, cause):
    usual = matrix_of().cells()
    plug_in(code)
    assert (matrix_of().cells(), matrix_of().broken) == (usual, {})
    both = matrix_of("families=[odd, rgb]", "odd={}")
    assert both.cells() == usual
    assert "the suite odd is broken" in both.broken["odd"] and cause in both.broken["odd"]
    with pytest.raises(BadInput, match="the suite odd is broken"):
        matrix_of("families=[odd]").cells()


def test_every_public_name_exists_and_is_in_the_manual():
    page = (WORKFLOW_ROOT / "docs" / "tables.md").read_text()
    for name in cellbench.suite.__all__:
        assert getattr(cellbench.suite, name) and f"`{name}`" in page, name


FAULTY = """
from pathlib import Path
from cellbench.suite import *

class Own(Settings):
    implementations: OneOrMore[str] = ["plain"]
    recipes: OneOrMore[str] = ["one"]
    seeds: OneOrMore[Seed] = [1]

class Odd(Family):
    settings_model, backends, recipe_names = Own, ("plain",), ("one",)
    def work(self, cell): return {"settings": {}, "recipe": {}}
    def program(self, cell, dataset): return self.new_program(cell, "json", imports=[])
    def METHOD(self, *_): raise KeyError("a slip")

SUITE = Suite({"odd": Odd}, None)
"""


@pytest.mark.slow
@pytest.mark.heavy
@pytest.mark.parametrize("method", ["prepare", "assignment"])
def test_a_suite_that_raises_during_a_run_costs_only_its_own_family(project, plug_in, method):
    plug_in(FAULTY.replace("METHOD", method))
    project.write("step.py", "def build(context): return lambda: 1 + 1")
    custom = {"recipes": {"add": "step.py:build"}, "seeds": 1, "seconds": 0, "warmup_seconds": 0}
    project.configure(families=["odd", "custom"], custom=custom)
    printed = project.snakemake("gate", ok=False, env={"PYTHONPATH": str(Path("site").absolute())})
    assert "the suite odd is broken (KeyError: 'a slip')" in printed
    assert list(project.cells()) == ["results/custom/python/add/seed1/batch1.json"]
    [check] = read_verdict(project.results / "verdict.json").checks
    assert (check.benchmark, check.outcome) == ("odd", "unconfirmed")
