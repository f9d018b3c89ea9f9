"""The workflow on the ends of the range of Snakemake that pyproject.toml allows."""

import re
import subprocess
import sys

import pytest

from cellbench import WORKFLOW_ROOT

ALLOWED = re.search(r'"snakemake(>=[^"]+)"', (WORKFLOW_ROOT / "pyproject.toml").read_text())[1]
OLDEST = ALLOWED.split(",")[0].replace(">=", "==")
CUSTOM = {"recipes": {"add": "step.py:build"}, "seeds": [1, 2], "seconds": 0, "warmup_seconds": 0}


@pytest.fixture
def adding(project):
    project.write("step.py", "def build(context): return lambda: 1 + 1")
    project.configure(families=["custom"], custom=CUSTOM)
    return project


def hiding(project, module, name):
    """Variables under which Snakemake has loaded as usual, but a name of its own has moved."""
    project.write(
        "site/sitecustomize.py",
        f"""
        import builtins

        real = builtins.__import__

        def moved(name, globals=None, locals=None, fromlist=(), level=0):
            is_ours = str((globals or {{}}).get("__name__")).startswith("cellbench")
            if is_ours and name == {module!r} and {name!r} in fromlist:
                raise ImportError("it has moved")
            return real(name, globals, locals, fromlist, level)

        builtins.__import__ = moved
        """,
    )
    return {"PYTHONPATH": str(project.root / "site")}


@pytest.mark.versions
@pytest.mark.parametrize("wanted", [OLDEST, ALLOWED], ids=["oldest", "newest"])
def test_a_run_is_planned_quiet_and_resumed(adding, tmp_path, wanted):
    install = ["install", "--quiet", "--no-compile", "--target", "site", f"snakemake{wanted}"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    env = {"PYTHONPATH": str(tmp_path / "site")}
    [installed] = tmp_path.glob("site/snakemake-*.dist-info")
    assert f"-{adding.snakemake('--version', env=env).strip()}." in installed.name

    planned = adding.snakemake("--dry-run", env=env)
    assert planned.count("rule measure") == 2 and "foreign" not in planned and not adding.cells()
    printed = adding.snakemake(env=env)
    assert "2 to measure" in printed and "Job stats" not in printed and "Finished" not in printed
    before = adding.cells()
    assert "2 stored, 0 to measure" in adding.snakemake(env=env) and adding.cells() == before


def test_without_a_nicety_the_run_goes_on(adding):
    printed = adding.snakemake(env=hiding(adding, "snakemake.logging", "logger"))
    assert "Job stats" in printed and len(adding.cells()) == 2


def test_without_its_command_line_the_run_stops_with_one_message(adding):
    env = hiding(adding, "snakemake.cli", "get_argument_parser")
    assert "does not tell its command line" in adding.snakemake(ok=False, env=env)
    assert not adding.cells()
