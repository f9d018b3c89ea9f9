"""What a pair must notice, so that it never passes a change that it did not measure."""

import os
import socket
import statistics
import textwrap
from dataclasses import replace
from pathlib import Path

import pytest

from cellbench.analysis.pairs import pair_checks
from cellbench.core.record import with_derived_metrics
from support.jobs import configure, configure_pair, measure, request, stale, write
from support.records import make_record

pytestmark = pytest.mark.heavy

OLD, NEW = {"env": {"COST": "1"}}, {"env": {"COST": "2"}}
# The benchmark's own clock, so that the right ratio follows from arithmetic.
COSTS = """
import os, sys, time
COST, clock, now = int(os.environ["COST"]), sys.modules["cellbench.worker.clock"], [0.0]
real = clock.wall_seconds
clock.wall_seconds = lambda: real() + now[0]
def spend(seconds): now[0] += seconds
"""


def bench(text):
    write("bench.py", COSTS + textwrap.dedent(text))


def test_a_stall_on_every_200th_call_shows_in_the_throughput_and_not_in_the_median():
    bench("""
        import itertools
        def build(context):
            calls = itertools.count(1)
            return lambda: spend(201 if COST == 2 and next(calls) % 200 == 0 else 1)
    """)
    configure_pair(OLD, NEW, custom={"steps": 1000, "seeds": [1, 2, 3, 4, 5]}, turn_seconds=1e-6)
    found = measure()
    assert found.check("wall_time").outcome == "same"
    slower = found.check("throughput")
    assert (slower.outcome, slower.figures["calls"]) == ("regression", 1000)
    assert slower.figures["ratio"] == pytest.approx(0.5, rel=0.01)
    assert "over 1,000 calls in a row" in slower.detail


@pytest.mark.parametrize(("stall_seconds", "calls"), [(0, [400, 20, 20]), (0.1, [400, 400, 400])])
def test_windows_grow_short_once_a_long_one_has_shown_no_stall(stall_seconds, calls):
    bench(f"""
        import itertools
        clock.wall_seconds = lambda: now[0]
        def build(context):
            calls = itertools.count(1)
            return lambda: spend(2**-9 + {stall_seconds} * (COST == 2 and next(calls) % 150 == 0))
    """)
    configure_pair(OLD, NEW, custom={"seeds": [1, 2, 3]}, turn_seconds=1e-6)
    found = measure()
    assert [
        len(one.sides["candidate"]["samples"]["wall_seconds"]) for one in found.records
    ] == calls
    assert "over 400 calls in a row" in found.check("wall_time").detail


@pytest.mark.parametrize(
    ("step", "method"),
    [
        ("time.time()", "turns"),
        ("[logging.info('') for _ in range(100)]", "turns"),
        ("time.time() and next(calls) > 4 and time.sleep(0.01)", "launches"),
    ],
)
def test_a_step_that_reads_a_clock_takes_turns_until_it_waits(step, method):
    bench(f"""
        import itertools, logging
        logging.basicConfig(level="INFO", filename=os.devnull)
        def build(context):
            calls = itertools.count()
            return lambda: [{step}, spend(1)]
    """)
    configure_pair(OLD, NEW, custom={"steps": 8, "warmup_steps": 1})
    assert measure().record.provenance["method"] == method


def test_a_limiter_that_allows_a_burst_is_not_taken_for_a_quick_step():
    bench("""
        import itertools
        def build(context):
            calls = itertools.count()
            return lambda: next(calls) > 20 and spend(1)
    """)
    configure_pair(OLD, NEW)
    for side in measure().record.sides.values():
        assert len(side["samples"]["wall_seconds"]) * side["samples"]["steps_per_sample"] < 1000


def test_a_slowdown_is_one_finding():
    bench("def build(context): return lambda: spend(COST)")
    configure_pair(OLD, NEW, custom={"seeds": [1, 2, 3]})
    [slower] = (check for check in measure().checks if check.outcome == "regression")
    figures = slower.figures
    assert (slower.name, figures["ratio"]) == ("wall_time", pytest.approx(2, rel=0.01))
    assert figures["value"] / figures["baseline"] == pytest.approx(figures["ratio"])


@pytest.mark.parametrize("family", ["dense", "hlo", "custom"])
def test_every_suite_that_takes_turns_judges_the_median_and_the_mean(family):
    name = "python" if family == "custom" else "jax"
    configure(compare=[{"family": family, "baseline": name, "candidate": name}])
    assert {"wall_time", "throughput"} <= request().plans[0].tolerances.keys()


@pytest.mark.parametrize(
    ("old", "use", "outcome"),
    [
        ("", "mylib.added", "new"),
        ("", "from mylib import added", "new"),
        ("", "import mylib.extra", "new"),
        ("class Codec: pass", "mylib.Codec().added", "new"),
        ("", "import gained", "new"),
        ("import needed_elsewhere", "", "unconfirmed"),
        ("import mylib.extra", "", "unconfirmed"),
        ("import json; json.added", "", "unconfirmed"),
        ("import os; os.abort()", "", "unconfirmed"),
        ("raise OSError('Address already in use')", "", "unconfirmed"),
        ("def added(): pass", "mylib.added(1)", "unconfirmed"),
    ],
)
def test_only_what_the_compared_package_lacks_makes_a_benchmark_new(old, use, outcome):
    write("base/mylib/__init__.py", old)
    write("head/mylib/__init__.py", "def added(*_): pass\nclass Codec: added = 1")
    write("head/mylib/extra.py", "")
    write("head/gained.py", "")
    write("bench.py", f"import mylib\n{use}\ndef build(context): return lambda: None")
    configure_pair({"source": "base"}, {"source": "head"})
    found = measure()
    assert found.checks[0].outcome == outcome
    assert bool(found.records) == (outcome == "new")  # so a passing fault is tried again


@pytest.mark.parametrize(
    ("failure", "is_open"),
    [
        ("AttributeError: module 'mylib' has no attribute 'added'", False),
        ("ModuleNotFoundError: No module named 'yaml'", True),
        ("it crashed with signal 11 (Segmentation fault)", True),
    ],
)
def test_a_released_cell_that_took_any_failure_for_new_is_no_pass(failure, is_open):
    write("base/mylib.py", "")
    write("mylib.py", "added = 1")
    write("bench.py", "from mylib import added\ndef build(context): return lambda: None")
    configure_pair({"source": "base"})
    record, store = measure().record, request().matrix.store
    baseline = {key: record.sides["baseline"][key] for key in ("subject", "metrics", "samples")}
    store.retire([record.cell])
    sides = {**record.sides, "baseline": {**baseline, "cannot_run": failure}}
    store.add(replace(record, sides=sides))
    assert measure().checks[0].outcome == ("unconfirmed" if is_open else "new")


@pytest.mark.parametrize(
    "writes",
    [
        "open('scratch', 'w').write(str(COST))",
        "open(f'{COST}', 'w').write(str(COST)); os.replace(f'{COST}', 'scratch')",
        "os.system(f'echo {COST} > scratch')",
    ],
)
def test_sides_that_write_one_file_are_measured_by_launches(writes):
    bench(f"""
        def build(context):
            {writes}
            return lambda: spend(int(open('scratch').read() or 1))
    """)
    configure_pair(OLD, NEW)
    found = measure()
    assert found.record.samples["ratios"]["wall_time"] == pytest.approx(2, rel=0.01)
    assert "cannot take turns: another row also uses" in found.check("method").detail
    assert not stale()


def test_sides_take_turns_though_nvidias_driver_writes_one_file_in_both():
    file = Path(f"/dev/shm/cuda_injection_path_shm{os.getpid()}")
    bench(f"""
        def build(context):
            open("{file}", "w+").write("x")
            return lambda: spend(COST)
    """)
    configure_pair(OLD, NEW)
    try:
        assert measure().record.provenance["method"] == "turns"
    finally:
        file.unlink()


def test_each_side_has_a_temporary_folder_of_its_own():
    bench("""
        import pathlib, tempfile
        def build(context):
            (file := pathlib.Path(tempfile.gettempdir(), "scratch")).write_text(str(COST))
            return lambda: spend(int(file.read_text()))
    """)
    configure_pair(OLD, NEW)
    record = measure().record
    assert record.provenance["method"] == "turns"
    assert record.samples["ratios"]["wall_time"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("reuses_port", [False, True])
def test_sides_that_want_one_port_are_measured_by_launches(reuses_port):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = free.getsockname()
    bench(f"""
        import socket
        def build(context):
            server = socket.create_server({address}, reuse_port={reuses_port})
            return lambda: server and spend(COST)
    """)
    configure_pair(OLD, NEW)
    record = measure().record
    assert record.provenance["method"] == "launches"
    assert record.samples["ratios"]["wall_time"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize(("seconds", "calls"), [(0.0625, 8), (0.125, 4), (30, 2)])
def test_a_slow_step_is_called_few_times(seconds, calls):
    bench(f"""
        clock.wall_seconds = lambda: now[0]
        def build(context):
            return lambda: spend({seconds} * COST)
    """)
    configure_pair(OLD, NEW, custom={"steps": 2})
    record = measure().record
    assert len(record.sides["baseline"]["samples"]["wall_seconds"]) == calls
    assert record.ratios["wall_time"] == pytest.approx(2)


def test_a_set_up_that_sleeps_leaves_a_pair_its_turns():
    bench("""
        def build(context):
            return lambda: time.sleep(0.005), lambda: spend(COST)
    """)
    configure_pair(OLD, NEW, custom={"steps": 8})
    record = measure().record
    assert record.provenance["method"] == "turns"
    assert record.ratios["wall_time"] == pytest.approx(2, rel=0.01)


@pytest.mark.parametrize("wait", ["time.sleep(max(0, due - now()))", "while now() < due: pass"])
def test_a_rate_limiter_is_measured_in_unbroken_runs(wait):
    write(
        "bench.py",
        f"""
        import os, time
        def build(context):
            due, now = 0, time.monotonic
            def step():
                nonlocal due
                {wait}
                due = now() + 0.02 * int(os.environ["COST"])
            return step
        """,
    )
    configure_pair(OLD, NEW, custom={"steps": 5})
    found = measure()
    assert "in the baseline it sleeps or reads a clock" in found.check("method").detail
    for cost, side in enumerate(found.record.sides.values(), 1):
        assert statistics.fmean(side["samples"]["wall_seconds"]) > 0.019 * cost


def test_a_released_pair_of_programs_shows_its_stalls_too():
    def side(seconds):
        return {"subject": {}, "metrics": {}, "samples": {"wall_seconds": seconds}}

    sides = {"baseline": side([0.005] * 10), "candidate": side([0.005] * 9 + [0.05])}
    stored = replace(make_record(batch=1), sides=sides, samples={"ratios": {"throughput": 1.0}})
    assert with_derived_metrics(stored).samples["ratios"] == {"throughput": pytest.approx(50 / 95)}


@pytest.mark.parametrize(("limit", "outcome"), [(0.02, "failed"), (0.5, None)])
def test_a_pair_of_drivers_keeps_to_todays_quality_tolerance(limit, outcome):
    def side(accuracy):
        return {"subject": {}, "metrics": {"test_accuracy": {"value": accuracy}}, "samples": {}}

    record = replace(
        make_record(family="dense", gates={"quality": {"passed": limit < 0.1, "detail": "old"}}),
        sides={"baseline": side(0.8), "candidate": side(0.5)},
        samples={"ratios": {}},
    )
    entry = {"family": "dense", "baseline": "jax", "candidate": "jax"}
    configure(compare=[entry], dense={"quality_tolerance": limit})
    outcomes = {check.name: check.outcome for check in pair_checks(request().plans[0], [record])}
    assert outcomes.get("quality") == outcome
