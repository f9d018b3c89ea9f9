"""`cellbench against` and `cellbench bisect`, with real git, uv, pytest and py-spy."""

import json
import os
import signal
import time

import pandas as pd
import pytest

from support.project import BIN
from support.repository import PROJECT, Repository

QUIET = ["--device", "cpu", "--set", "busy_limit=1"]
SHORT_PATIENCE = ["--set", "custom={longest_step_seconds: 0.5}"]
TESTS = """
    import time
    import pytest
    import mylib

    @pytest.mark.parametrize("count", [500])
    def test_total(benchmark, count, offset):
        assert benchmark(mylib.total, count) > offset

    @pytest.mark.benchmark
    def test_sleeps():
        time.sleep(600)

    def test_is_no_benchmark():
        raise AssertionError
"""
SUITE = {
    "pyproject.toml": PROJECT
    + '    [tool.pytest.ini_options]\n    addopts = "--benchmark-sort=name --benchmark-skip"\n',
    "bench/test_speed.py": TESTS,
    "bench/conftest.py": "import pytest\n@pytest.fixture\ndef offset():\n    return 0\n",
}
ASV = {"benchmarks/bench_total.py": "import mylib\ndef time_total():\n    mylib.total(500)\n"}


def library(repeats=1, extra=0):
    return f"""
        def squares(count):
            found = 0
            for number in range(count * {repeats}):
                found += number * number % 7
            return count

        def cubes(count):
            return sum(number**3 for number in range(count))

        def total(count):
            return squares(count) + cubes(count) + {extra}
    """


@pytest.fixture
def repository(project):
    (project.root / "my.yaml").unlink()
    return Repository(project.root)


def checks_of(project, command):
    checks = json.loads((project.root / ".cellbench" / command / "verdict.json").read_text())[
        "checks"
    ]
    return {
        (check["benchmark"].removesuffix("/batch1").rpartition("/")[2], check["name"]): check
        for check in checks
    }


def test_a_slower_working_tree_is_explained_and_the_repository_is_only_read(project, repository):
    repository.commit({**SUITE, "src/mylib/__init__.py": library()})
    repository.write({"src/mylib/__init__.py": library(repeats=5, extra=1)})
    before = repository.fingerprint()
    command = [BIN / "cellbench", "against", "main", "-k", "test", "--tolerance", "0.3", *QUIET]
    printed = project.run([*command, *SHORT_PATIENCE], 1)
    checks = checks_of(project, "against")
    assert checks["test_speed.test_sleeps", "pair"]["outcome"] == "unconfirmed"
    slower = checks["test_speed.test_total-500", "wall_time"]
    assert slower["outcome"] == "regression" and "the output differs" in slower["detail"]
    first = slower["suspects"][0]
    assert (first["function"], first["file"]) == ("squares", "src/mylib/__init__.py")
    assert "in squares (src/mylib/__init__.py:" in printed
    assert (
        "test_sleeps" in printed
        and "a call takes over 2 s" in printed
        and "no_benchmark" not in printed
    )
    results = project.root / ".cellbench/against"
    assert "squares" in (results / "verdict.md").read_text()
    assert 'class="flame"' in (results / "report.html").read_text()
    assert "dirty" not in printed and repository.fingerprint() == before
    assert repository.git("status", "--porcelain") == "M src/mylib/__init__.py"


@pytest.mark.slow
def test_a_killed_bisection_resumes_and_passes_over_a_commit_that_does_not_import(
    project, repository
):
    good = repository.commit({**ASV, "mylib.py": library()})
    repository.commit({})
    broken = repository.commit({"mylib.py": "def ("})
    repository.commit({"mylib.py": library()})
    guilty = repository.commit({"mylib.py": library(repeats=5)}, "Count five times")
    repository.commit({})
    before = repository.fingerprint()
    command = [BIN / "cellbench", "bisect", good, "HEAD", "--tolerance", "0.3", *QUIET]
    results = project.root / ".cellbench/bisect"
    run = project.start(command)
    while not (stored := [*results.glob("custom/before..commit-*/*/*/batch1.json")]):
        assert run.poll() is None, run.stdout.read()
        time.sleep(0.05)
    os.killpg(run.pid, signal.SIGKILL)
    run.communicate()
    assert repository.fingerprint() == before
    content = stored[0].read_bytes()
    printed = project.run(command, 1)
    [found] = json.loads((results / "bisect.json").read_text()).values()
    assert (found["commit"], found["subject"], found["skipped"]) == (
        guilty,
        "Count five times",
        [broken],
    )
    assert 1.3 < found["low"] < found["ratio"] < found["high"]
    assert f"{guilty[:12]} (Count five times) costs" in printed
    assert stored[0].read_bytes() == content and repository.fingerprint() == before


@pytest.mark.slow
def test_a_speed_up_is_found_and_leads_every_answer(project, repository):
    slow = repository.commit({**ASV, "mylib.py": library(repeats=9)})
    gain = repository.commit({"mylib.py": library()}, "Count once")
    repository.commit({})
    command = [BIN / "cellbench", "bisect", slow, "--faster", "--tolerance", "0.3", *QUIET]
    printed, results = project.run(command, 0), project.root / ".cellbench/bisect"
    answer = f"{gain[:12]} (Count once) brings -"
    assert answer in printed and answer in (results / "verdict.md").read_text().splitlines()[0]
    page = (results / "report.html").read_text()
    assert page.index(answer) < page.index("Pass:")


@pytest.mark.slow
def test_an_accepted_regression_passes_is_shown_and_enters_the_history(project, repository):
    base = repository.commit({**ASV, "mylib.py": library()}, "The start")
    head = repository.commit({"mylib.py": library(repeats=9)}, "Count more")
    flags = ["--accept", "time_total", "--history", ".cellbench/history.parquet", *QUIET]
    printed = project.run([BIN / "cellbench", "against", base, "HEAD", *flags], 0)
    assert "Found 1 benchmark(s): 1 of asv. Expect " in printed
    assert "accepted: bench_total.time_total  wall_time: +" in printed
    assert f"{base[:12]} (The start)" in printed and f"{head[:12]} (Count more)" in printed
    history = pd.read_parquet(project.root / ".cellbench/history.parquet")
    assert {*history["label"]} == {head[:12]}
    assert history.query("metric == 'wall_time'")["value"].median() > 1.5


@pytest.mark.slow
def test_a_leak_and_a_slow_import_are_regressions(project, repository):
    repository.commit({**ASV, "pyproject.toml": PROJECT, "mylib/__init__.py": library()})
    leak = "import time\ntime.sleep(0.1)\nkept = []\n"
    leak += "def total(count):\n    kept.append(bytearray(50_000))\n    time.sleep(0.0005)\n"
    repository.write({"mylib/__init__.py": leak})
    project.run(
        [
            BIN / "cellbench",
            "against",
            "main",
            "--tolerance",
            "0.5",
            *QUIET,
            "--set",
            "custom={steps: 4, seconds: 0}",
        ],
        1,
    )
    checks = checks_of(project, "against")
    assert checks["import-mylib", "wall_time"]["outcome"] == "regression"
    growth = checks["bench_total.time_total", "memory_growth"]
    assert growth["outcome"] == "regression" and growth["figures"]["value"] == pytest.approx(
        50, rel=0.05
    )


@pytest.mark.slow
def test_one_ref_means_where_the_branch_left_it_and_two_are_taken_as_given(project, repository):
    base = repository.commit({"answer.txt": "42"}, "The start")
    repository.commit({"answer.txt": "43"})
    repository.git("checkout", "-qb", "docs", base)
    repository.commit({"README": ""})
    flags = ["--command", "cat answer.txt", "--same-output", "--tolerance", "0.9", *QUIET]
    printed = project.run([BIN / "cellbench", "against", "main", *flags], 0)
    assert f"The baseline is {base[:12]} (The start), where HEAD left main." in printed
    project.run([BIN / "cellbench", "against", "main", ".", *flags], 1)
    assert checks_of(project, "against")["command", "output"]["outcome"] == "failed"


def test_a_candidate_that_is_cut_off_has_regressed_though_no_cell_is_measured(project, repository):
    repository.commit({**ASV, "mylib.py": library()})
    repository.write({"mylib.py": "import time\ndef total(count): time.sleep(600)"})
    project.run([BIN / "cellbench", "against", "main", *QUIET, *SHORT_PATIENCE], 1)
    check = checks_of(project, "against")["bench_total.time_total", "pair"]
    assert check["outcome"] == "regression" and "takes over 2 s" in check["detail"]


@pytest.mark.slow
def test_same_output_fails_a_command_that_prints_something_else(project, repository):
    repository.commit({"answer.txt": "42"})
    repository.write({"answer.txt": "43"})
    words = [
        "--command",
        "cat answer.txt",
        "--same-output",
        "--tolerance",
        "0.9",
        *QUIET,
        "--set",
        "custom={seconds: 0}",
    ]
    project.run([BIN / "cellbench", "against", "main", *words], 1)
    assert checks_of(project, "against")["command", "output"]["outcome"] == "failed"


@pytest.mark.parametrize(
    ("files", "words", "remedy"),
    [
        (ASV, ["against", "mian"], "has no commit 'mian'"),
        ({"a.py": ""}, ["against", "main"], "Name yours with --bench"),
        (ASV, ["against", "main", "--bench", "nowhere"], "nowhere does not exist"),
        (ASV, ["against", "main", "-k", "other"], "matches none of the 1 benchmarks"),
        (
            {**ASV, "setup.py": "raise ValueError('no')"},
            ["against", "main"],
            "the working tree does not build",
        ),
        ({"benchmarks/b.py": "import absent\ndef time_it(): ...\n"}, ["against", "main"], "--with"),
        (ASV, ["against", "main", "--accept", "time_totl"], "mean bench_total.time_total"),
        (ASV, ["against", "main", "--history", "mylib.py"], "is no history"),
        ({**ASV, "asv.conf.json": "{"}, ["against", "main"], "asv.conf.json is no JSON"),
        (ASV, ["bisect", "HEAD", "HEAD~1"], "Give the older one first"),
    ],
)
def test_bad_input_gets_its_remedy(project, repository, files, words, remedy):
    repository.commit({"mylib.py": library(), **files})
    repository.commit({})
    assert remedy in project.run([BIN / "cellbench", *words, *QUIET], 2)
