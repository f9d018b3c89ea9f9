"""Benchmarks that people already have, as ordinary cells."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.suites.custom.names import is_selected, recipe_names
from cellbench.worker.call import Call
from cellbench.worker.values import difference, summarise

# The benchmark's own clock, so that the right time follows from arithmetic.
CLOCK = """
    import sys
    now = [0]
    sys.modules["cellbench.worker.clock"].wall_seconds = lambda: now[0]
    def spend(seconds): now[0] += seconds
"""
ASV = (
    CLOCK
    + """
    class Suite:
        params = ([2, 6], ["a", "skipped"])

        def setup_cache(self):
            return 1e-3

        def setup(self, unit, count, name):
            if name == "skipped":
                raise NotImplementedError
            spend(0.05)
            self.work = [unit] * count

        def time_sleep(self, unit, count, name):
            while self.work:  # so each call needs its own set-up
                spend(self.work.pop())

    def peakmem_block():
        b"x" * (60 * 2**20)

    def track_answer():
        return 42
"""
)
PYTEST = (
    CLOCK
    + """
    def test_pedantic(benchmark):
        def fresh():
            spend(0.03)
            return ([0.002],), {}

        benchmark.pedantic(lambda once: spend(once.pop()), setup=fresh, rounds=5)

    def test_wrong(benchmark):
        assert benchmark(sum, [1, 2]) == 4
"""
)
KINDS_OF_ASV = """
    import gc
    from asv_runner.benchmarks.mark import parameterize, skip_benchmark, skip_for_params

    class _Base:
        def time_it(self): spend(self.seconds)
    class Child(_Base):
        def setUp(self): self.seconds = 0.004

    @skip_for_params([(9,)])
    @parameterize({"size": [3, 9]})
    def time_sized(size): spend(size / 1000)

    def renamed(): spend(0.005)
    renamed.benchmark_name = "other.time_name"

    @skip_benchmark
    def time_never(): ...
    def time_no_gc(): spend(0.002 if gc.isenabled() else 0.001)
    def timeraw_sleep(): return "time.sleep(0.05)", "import time"
"""
WITH_PLUGINS = """
    import functools, pytest, unittest

    def test_stats(benchmark):
        benchmark(spend, 0.003)
        assert benchmark.stats["median"] == pytest.approx(0.003) and benchmark.enabled

    def test_codspeed(codspeed_benchmark):
        codspeed_benchmark(spend, 0.004)

    def test_once(benchmark):
        cold = functools.cache(lambda: spend(0.006) or 7)
        assert benchmark.pedantic(cold, rounds=1, iterations=1) == 7

    @pytest.mark.benchmark
    class TestOld(unittest.TestCase):
        def test_case(self): spend(0.008)

    @pytest.mark.benchmark
    def test_marked():
        spend(0.005)
"""
PYPERF = """
    import pyperf

    if __name__ == "__main__":
        runner = pyperf.Runner()
        for count in (1, 2):
            runner.bench_func(f"late {count}", lambda: spend(count / 1000))
        runner.bench_time_func("own clock", lambda loops: loops * 70e-9, inner_loops=10)
        runner.timeit("statement", "x + 1", setup="x = 1")
"""
COROUTINE = """
    import asyncio

    async def build(context):
        loop = asyncio.get_running_loop()

        async def step():
            assert asyncio.get_running_loop() is loop
            await asyncio.sleep(0.005)

        return step
"""


def measure(project, **custom):
    settings = {"seeds": [1], "seconds": 0, "steps": 5, "warmup_seconds": 0, **custom}
    project.configure(families=["custom"], custom=settings)
    project.measure()
    cells = project.results.glob("custom/python/*/seed1/batch1.json")
    return {
        cell.parts[-3]: {
            name: one["value"] for name, one in json.loads(cell.read_text())["metrics"].items()
        }
        for cell in cells
    }


def test_an_asv_suite_runs_with_its_cache_set_up_and_parameters(project):
    project.write("benchmarks/b.py", ASV)
    found = measure(project, suites=["benchmarks"])
    assert sorted(found) == ["b.Suite.time_sleep-2-a", "b.Suite.time_sleep-6-a", "b.peakmem_block"]
    assert found["b.Suite.time_sleep-2-a"]["wall_time"] == pytest.approx(2)
    assert found["b.Suite.time_sleep-6-a"]["wall_time"] == pytest.approx(6)
    assert found["b.peakmem_block"]["peak_host_memory"] > 60


def test_a_pedantic_set_up_is_untimed_and_a_failed_assertion_stores_no_cell(project):
    project.write("test_it.py", PYTEST)
    found = measure(project, suites=["test_it.py"])
    assert [*found] == ["test_it.test_pedantic"]
    assert found["test_it.test_pedantic"]["wall_time"] == pytest.approx(2)


def test_asv_runner_finds_what_is_inherited_decorated_renamed_or_raw(project):
    project.write("benchmarks/b.py", CLOCK + KINDS_OF_ASV)
    found = measure(project, suites=["benchmarks"])
    times = {name: one["wall_time"] for name, one in found.items()}
    assert (
        50 <= times.pop("b.timeraw_sleep") < 2000 and found["b.timeraw_sleep"]["cpu_time"] is None
    )
    expected = {"b.Child.time_it": 4, "b.time_sized-3": 3, "other.time_name": 5, "b.time_no_gc": 1}
    assert times == pytest.approx(expected)


def test_the_plugins_keep_their_stats_hooks_and_flags_and_write_no_record(project, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    options = "--benchmark-disable --benchmark-autosave --benchmark-warmup=on --strict-markers"
    project.write("pytest.ini", f"[pytest]\naddopts = {options}")
    project.write("conftest.py", "def pytest_benchmark_update_json(config, output_json): ...")
    project.write("test_it.py", CLOCK + WITH_PLUGINS)
    found = measure(project, suites=["test_it.py"])
    times = {name.rpartition("test_")[2]: one["wall_time"] for name, one in found.items()}
    assert times == pytest.approx({"stats": 3, "codspeed": 4, "marked": 5, "once": 6, "case": 8})
    assert not [*project.root.glob(".benchmarks/*")]


def test_a_marked_test_is_timed_once_under_the_codspeed_flag(project):
    project.write("pytest.ini", "[pytest]\naddopts = --codspeed")
    project.write("test_it.py", CLOCK + WITH_PLUGINS)
    found = measure(project, suites=["test_it.py"], select="marked")
    assert found["test_it.test_marked"]["wall_time"] == pytest.approx(5)


def test_a_pyperf_script_runs_up_to_each_of_its_benchmarks(project):
    project.write("bench.py", CLOCK + PYPERF)
    times = {name: one["wall_time"] for name, one in measure(project, suites=["bench.py"]).items()}
    assert 0 < times.pop("bench.statement") < 0.1
    expected = {"bench.late-1": 1, "bench.late-2": 2, "bench.own-clock": 7e-6}
    assert times == pytest.approx(expected)


def test_a_coroutine_is_awaited_on_the_loop_of_its_build(project):
    project.write("b.py", COROUTINE)
    assert measure(project, recipes={"wait": "b.py:build"})["wait"]["wall_time"] >= 5


def test_a_command_counts_its_children_and_must_succeed(project):
    work = "import time\nblock = b'x' * (80 * 2**20)\nwhile time.process_time() < 0.1: pass"
    project.write("work.py", work)
    found = measure(
        project,
        recipes={
            "work": {"command": "python work.py && true"},
            "fails": {"command": "false"},
            "tiny": {"command": "true"},
        },
    )
    assert sorted(found) == ["tiny", "work"] and found["tiny"]["peak_host_memory"] is None
    assert found["work"]["cpu_time"] >= 100
    assert 80 < found["work"]["peak_host_memory"] < 120


def test_a_command_is_timed_with_its_output_and_with_what_it_leaves_running(project):
    found = measure(
        project,
        recipes={
            "prints": {"command": "! test /dev/stdout -ef /dev/null && head -c 999999 /dev/zero"},
            "detaches": {"command": "setsid sleep 0.1 >/dev/null 2>&1 &"},
            "serves": {"command": 'mkdir "$TMPDIR/started" && { sleep 600 & }; true'},
        },
    )
    assert sorted(found) == ["detaches", "prints", "serves"]
    assert found["detaches"]["wall_time"] >= 100


@given(
    st.integers(0, 70),
    st.dictionaries(st.sampled_from(["a", "class", "x-y", "count"]), st.integers()),
)
def test_a_call_is_repeated_exactly_with_its_arguments(count, keywords):
    calls = []
    Call(lambda *a, **k: calls.append((a, k)), (1, 2), keywords).repeat(count)
    assert calls == [((1, 2), keywords)] * count


VALUES = st.recursive(
    st.none() | st.integers() | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@given(VALUES)
def test_a_value_is_itself_and_not_a_list_of_itself(value):
    stored = json.loads(json.dumps(summarise(value), allow_nan=False))
    assert difference(stored, summarise(value)) is None
    assert difference(stored, summarise([value]))


def test_floats_may_differ_by_rounding_and_no_more():
    assert difference(summarise({"a": 0.1 + 0.2}), summarise({"a": 0.3})) is None
    assert difference(summarise([0.3]), summarise([0.3001])) == "a float was 0.3, and is now 0.3001"
    many = [1.0] * 5000
    assert difference(summarise(many), summarise([*many[:777], 2.0, *many[778:]]))
    assert "unknown" in summarise(object())


@pytest.mark.parametrize(
    ("expression", "chosen"),
    [
        ("", True),
        ("PARSE", True),
        ("parse and not json", False),
        ("x or (test and [json])", True),
        ("exit", False),
    ],
)
def test_k_selects_as_in_pytest(expression, chosen):
    assert is_selected("test_parse[json]", expression) is chosen


@given(st.sets(st.text("aA/[].:é ", max_size=8) | st.just("t" * 300)))
def test_each_benchmark_gets_a_folder_of_its_own(ids):
    names = recipe_names(ids).values()
    assert len({name.casefold() for name in names}) == len(ids)
    assert all(0 < len(name) <= 90 and "/" not in name and ".." not in name for name in names)
