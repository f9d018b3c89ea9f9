"""No benchmark of either side escapes the verdict."""

from contextlib import chdir
from pathlib import Path

import pytest

from support.commits import FILES, matrix, outcomes
from support.jobs import measure
from support.repository import Repository

pytestmark = pytest.mark.heavy
ASV, TESTS = "benchmarks/bench.py", "tests/test_speed.py"


@pytest.fixture
def repository(tmp_path):
    own = Repository(tmp_path / "own")
    own.commit(FILES)
    return own


def ratios(repository, **custom):
    matrix(repository, **custom)
    with chdir(repository.root):
        found = measure()
    assert not found.failures
    return {record.cell.recipe: record.ratios["wall_time"] for record in found.records}


def library(helper, seconds):
    """On a clock of its own, so that the right ratio follows from arithmetic."""
    return f"""
        import sys
        now = [0]
        sys.modules["cellbench.worker.clock"].wall_seconds = lambda: now[0]
        def {helper}(): ...
        def work(): now[0] += {seconds}
    """


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "code"),
    [
        (ASV, "from mylib import HELPER, work\ndef time_it(): work()"),
        (TESTS, "import mylib\ndef test_it(benchmark): benchmark(mylib.work); mylib.HELPER()"),
        ("step.py", "import mylib\ndef build(_): return mylib.HELPER() or mylib.work"),
    ],
)
def test_after_a_private_rename_the_baseline_runs_its_own_version(repository, file, code):
    repository.commit({"mylib.py": library("_reset", 0.01), file: code.replace("HELPER", "_reset")})
    repository.write({"mylib.py": library("_clear", 0.03), file: code.replace("HELPER", "_clear")})
    custom = {"suites": file}
    if file == "step.py":
        custom = {"suites": [], "recipes": {"one": "step.py:build"}}
    assert [*ratios(repository, steps=2, **custom).values()] == [pytest.approx(3)]
    with chdir(repository.root):
        remarks = matrix(repository, **custom).pairing.remarks()
    assert "the baseline runs its own version" in remarks[-1].detail


def test_two_versions_that_give_other_values_are_no_pass_and_a_changed_helper_is_named(repository):
    code = "from mylib import {}\ndef test_it(benchmark): benchmark(sum, range({}))"
    repository.commit({"mylib.py": "_old = 1", TESTS: code.format("_old", 9), "tests/aid.py": ""})
    repository.write({"mylib.py": "_new = 1", TESTS: code.format("_new", 3), "tests/aid.py": "#"})
    [commits, _] = matrix(repository, suites=TESTS, seeds=[1, 2]).pairing.remarks()
    assert "Both sides run today's tests/aid.py," in commits.figures["remarks"][0]
    with chdir(repository.root):
        assert measure().check("output").outcome == "unconfirmed"


def test_what_is_new_removed_or_newly_skipped_is_told_apart(repository):
    code = "import mylib, pytest\ndef test_kept(benchmark): benchmark(int)\n"
    gone = "def test_gone(benchmark): benchmark(int)\n"
    muted = "def test_muted(benchmark): benchmark(int)\n"
    repository.commit({TESTS: code + gone + muted})
    (repository.root / ASV).unlink()
    code += "def test_added(benchmark): benchmark(mylib.added)\n"
    code += "def test_of_old_code(benchmark): benchmark(int)\n"
    code += "def test_broken(benchmark): benchmark(mylib.nowhere)\n"
    code += "def test_wrong(benchmark): assert benchmark(mylib.added) == 1\n"
    repository.write({TESTS: f"{code}@pytest.mark.skip\n{muted}", "mylib.py": "added = int"})
    assert outcomes(repository) == {
        "test_kept": "measured",
        "test_of_old_code": "measured",
        "test_added": "new",
        "test_gone": "removed",
        "bench.time_it": "removed",
        "test_muted": "unconfirmed",
        "test_broken": "unconfirmed",
        "test_wrong": "unconfirmed",
    }


def test_only_what_both_sides_skip_is_left_out_of_a_pass(repository):
    code = """
        import mylib
        from asv_runner.benchmarks.mark import skip_benchmark_if
        class Suite:
            params = ["always", "before", "after", "never"]
            def setup(self, when):
                if when in ("always", "before" if mylib.VALUE == 1 else "after"):
                    raise NotImplementedError
            def time_it(self, when): ...
        @skip_benchmark_if(mylib.VALUE == 2)
        def time_unlisted(): ...
    """
    repository.commit({ASV: code})
    repository.write({"mylib.py": "VALUE = 2\n"})
    assert outcomes(repository) == {
        "bench.Suite.time_it('always')": "not run",
        "bench.Suite.time_it('before')": "unconfirmed",
        "bench.Suite.time_it('after')": "unconfirmed",
        "bench.Suite.time_it('never')": "measured",
        "bench.time_unlisted": "unconfirmed",
    }


def test_parameters_are_matched_by_their_values_and_not_by_their_places(repository):
    code = """
        import mylib
        def time_it(count):
            for _ in range(count): mylib.work()
        time_it.params = mylib.COUNTS
    """
    repository.commit({ASV: code, "mylib.py": library("_", 0.01) + "    COUNTS = [1, 5]"})
    repository.write({"mylib.py": library("_", 0.01) + "    COUNTS = [5]"})
    assert outcomes(repository) == {"bench.time_it(5)": "measured", "bench.time_it(1)": "removed"}
    assert ratios(repository, steps=2) == {"bench.time_it-5": pytest.approx(1)}


def test_a_file_that_does_not_import_costs_only_itself_and_only_if_it_is_asked_for(repository):
    repository.commit({"benchmarks/other.py": "import absent\ndef time_lost(): ..."})
    broken = {"benchmarks/other.py": "unconfirmed"}
    assert outcomes(repository) == {"bench.time_it": "measured", **broken}
    assert outcomes(repository, select="time_it") == {"bench.time_it": "measured"}
    assert outcomes(repository, select="time_it or lost").items() >= broken.items()


def test_a_baseline_that_runs_nothing_is_no_pass(repository):
    repository.write({ASV: "import mylib\ndef time_new(): mylib.new()", "mylib.py": "new = int"})
    with chdir(repository.root):
        remarks = matrix(repository).pairing.remarks()
    assert [check.outcome for check in remarks] == ["note", "unconfirmed"]


def test_setup_cache_runs_once_for_each_side_and_run(repository):
    code = f"""
        class Suite:
            def setup_cache(self):
                with open({str(log := Path("calls").absolute())!r}, "a") as file: file.write("x")
                open("table", "w").close()
            def time_one(self): open("table").close()
            def time_two(self): ...
    """
    repository.commit({ASV: code})
    matrix(repository, seeds=[1, 2], steps=2)
    with chdir(repository.root):
        assert len(measure().records) == 4
    assert log.read_text() == "xxxx"  # in the two runs above
