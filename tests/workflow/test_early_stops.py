"""Runs that stop before their first job, and surroundings that once stopped a run."""

import os

import pytest

from cellbench.core.verdict import Check, Verdict
from cellbench.report.verdict import write_verdict
from cellbench.storage.verdict_file import read_verdict
from support.project import Project

CUSTOM = {"recipes": {"add": "step.py:build"}, "seeds": [1], "seconds": 0, "warmup_seconds": 0}
ASCII_LOCALE = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
# Root is bound by a file's mode only once it gives this up.
WITHOUT_OVERRIDE = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.mark.parametrize(
    ("config", "words", "message"),
    [
        ("custom: {secnds: 1}\nfamilies: [custom]", ["--workflow-profile", "none"], "secnds"),
        ("custom: {seconds: [", [], "not valid YAML"),
        ("", ["--config", "nonsense"], "write KEY=VALUE"),
    ],
)
def test_a_gate_that_stops_early_leaves_no_earlier_pass(project, config, words, message):
    write_verdict(Verdict([Check("b", "n", "passed", "")]), project.root / "out" / "verdict.json")
    project.write("my.yaml", f"results: out\n{config}")
    assert message in project.snakemake("gate", *words, ok=False)
    assert read_verdict(project.root / "out" / "verdict.json").result == "unconfirmed"


@pytest.mark.slow
@pytest.mark.parametrize("name", ["{v1}", "<v1>"])
def test_a_run_needs_no_home_no_utf_8_and_no_plain_name_for_its_folder(tmp_path, name):
    project = Project(tmp_path / name)
    step = project.write(
        "step.py",
        """
        import os

        def build(context):
            assert not os.environ.get("XDG_CACHE_HOME")
            return lambda: 1
        """,
    )
    project.configure(families=["custom"], custom=CUSTOM, results=str(project.results))
    unset = dict.fromkeys(("XDG_CACHE_HOME", "CELLBENCH_CACHE"), "")
    env = {**unset, "HOME": str(step / "home"), "PYTHONIOENCODING": "ascii", **ASCII_LOCALE}
    assert "Report: results/report.html" in project.snakemake(env=env)
    record = project.record("results/custom/python/add/seed1/batch1.json")
    assert record["metrics"]["energy_per_sample"]["unit"] == "J/sample"


@pytest.mark.parametrize("name", ["results/logs/runs", "results/report.html", "."])
def test_what_is_read_only_is_named_before_anything_runs(project, name):
    (project.results / "logs" / "runs").mkdir(parents=True)
    project.write("results/report.html", "")
    (project.root / name).chmod(0o555)
    printed = project.run([*WITHOUT_OVERRIDE, *project.snakemake_command()], 2)
    assert f"{(project.root / name).name} is read-only" in printed
