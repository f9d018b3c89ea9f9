"""jax runs ahead of Python. A step is timed with its work, whatever it returns.

Each benchmark notes the least time that its work has taken. Noise only adds to the cell's time,
and dispatching alone takes under a twentieth of it.
"""

import json
from pathlib import Path

import pytest

from support import jobs

pytestmark = pytest.mark.heavy

WORK = """
import time, timeit, jax, numpy
x = jax.numpy.ones((600, 600))
work, cheap = jax.jit(lambda x: jax.numpy.tanh(x @ x) @ x), jax.jit(lambda x: x[0, 0])
def note_its_time(x=x):
    cheap(x).block_until_ready()
    seconds = min(timeit.repeat(lambda: work(x).block_until_ready(), number=1, repeat=20))
    print(seconds, file=open("seconds", "a"))
def drops(*_):
    work(x)
def drops_the_rest(*_):
    loss = cheap(x)
    work(x)
    return loss
def returns_its_input():
    work(x)
    return x
def rest():
    cheap(x).block_until_ready()
note_its_time()
"""
SHARDED = """
mesh = jax.sharding.Mesh(jax.devices(), "rows")
jax.set_mesh(mesh)
x = jax.device_put(x, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows")))
note_its_time(x)
"""


def least_ms():
    return 1e3 * min(map(float, Path("seconds").read_text().split()))


@pytest.mark.slow
@pytest.mark.parametrize(
    "step", ["drops", "drops_the_rest", "returns_its_input", "(rest, drops_the_rest)"]
)
def test_a_function_is_timed_with_the_work_that_it_drops(step):
    jobs.write("bench.py", f"{WORK}build = lambda context: {step}")
    jobs.configure()
    assert jobs.measure().record.metrics["wall_time"]["value"] > least_ms() / 2


def test_so_is_one_that_spans_two_devices(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    jobs.write("bench.py", f"{WORK}{SHARDED}build = lambda context: drops")
    jobs.configure()
    assert jobs.measure().record.metrics["wall_time"]["value"] > least_ms() / 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("test_it.py", "def test_it(benchmark):\n    benchmark(drops)"),
        ("benchmarks/it.py", "def time_it():\n    work(x)"),
    ],
)
def test_so_is_a_benchmark_of_pytest_or_asv(file, text):
    jobs.write(file, WORK + text)
    jobs.configure({"recipes": {}, "suites": [file]})
    assert jobs.measure().record.metrics["wall_time"]["value"] > least_ms() / 2


@pytest.mark.slow
def test_no_work_is_left_to_the_other_side_of_a_pair():
    jobs.write("bench.py", f"{WORK}build = lambda context: drops_the_rest")
    jobs.configure_pair({}, turn_seconds=0.001)
    for side in jobs.measure().record.sides.values():
        assert side["metrics"]["wall_time"]["value"] > least_ms() / 2


def test_a_step_does_not_wait_for_the_work_of_its_set_up():
    step = "def step(fresh):\n    assert next(calls) < 2 or fresh.is_ready()\n"
    build = "build = lambda context: (lambda: work(x), step)"
    jobs.write("bench.py", f"{WORK}calls = iter(range(10**6))\n{step}{build}")
    jobs.configure()
    assert not jobs.measure().failures


def test_a_training_step_is_timed_with_the_work_that_it_drops():
    jobs.write("bench.py", f"{WORK}build = lambda context: ([numpy.ones((6, 2))] * 9, drops)")
    section = {"recipes": {"mine": "bench.py:build"}, "implementations": ["step"], "seeds": [1]}
    section |= {"seconds": 0, "warmup_seconds": 0, "allow_write": "seconds"}
    Path("seconds").touch()
    config = {"device": "cpu", "busy_limit": 1, "families": ["training"], "training": section}
    jobs.write("my.yaml", json.dumps(config))
    assert 6e3 / jobs.measure().record.metrics["throughput"]["value"] > least_ms() / 2
