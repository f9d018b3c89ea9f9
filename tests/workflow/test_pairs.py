"""The user's functions and before/after pairs, through the real workflow."""

import json

import pytest

from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from support.drivers import configure_drivers, dense_path

BENCH = """
    import time
    import mylib

    def changed(context):
        return lambda: time.sleep(mylib.SECONDS)

    def added(context):
        return mylib.new_function

    def lazy(context):
        return lambda: (number for number in range(9))

    def keeps_state(context):
        import itertools, jax
        calls = itertools.count()
        state, update = jax.numpy.ones((500, 500)), jax.jit(lambda x: x @ x / 500)
        def step():
            nonlocal state
            assert next(calls) < 2 or state.is_ready(), "the last step was not awaited"
            state = update(state)
        return step

    def leaves_jax_idle(context):
        import jax
        def step():
            assert not jax._src.xla_bridge.backends_are_initialized()
        return step

    def swells(context):
        assert context.params == {"bytes": 1048576, "name": "x"}
        def step():
            if context.batch > 37:
                raise MemoryError
            time.sleep(0.001)
        return step
"""
QUICK = {"seeds": [1], "warmup_seconds": 0, "seconds": 0}


def recipes(*names):
    return {name: f"bench.py:{name}" for name in names}


def verdict(project):
    checks = json.loads((project.results / "verdict.json").read_text())["checks"]
    return {(check["benchmark"], check["name"]): check for check in checks}


@pytest.mark.slow
def test_a_slower_tree_is_a_regression_and_a_benchmark_that_it_adds_is_new(project):
    project.write("bench.py", BENCH)
    project.write("mylib.py", "SECONDS = 0.02\ndef new_function(): pass")
    project.write("../the base/src/mylib.py", "SECONDS = 0.002")
    pair = {"family": "custom", "baseline": "base", "candidate": "python", "turn_seconds": 0.01}
    settings = {
        "implementations": {"base": {"backend": "python", "source": "../the base"}},
        "custom": {**QUICK, "recipes": recipes("changed", "added")},
    }
    project.configure(compare=[{**pair, "budget_seconds": 0}], **settings)
    project.snakemake("gate", ok=False)
    assert "too few for an interval" in project.cellbench("gate", "results", status=3)
    before = project.cells()
    assert list(before) == [
        f"results/custom/base..python/{name}/seed1/batch1.json" for name in ("added", "changed")
    ]

    project.configure(compare=[pair], **settings)
    assert "[added seed; 0 of 2 decided" in project.snakemake("gate", ok=False)
    assert before.items() < project.cells().items()
    project.cellbench("gate", "results", status=1)
    checks = verdict(project)
    slower = checks["custom/base..python/changed/batch1", "wall_time"]
    assert (slower["outcome"], slower["figures"]["low"] > 1) == ("regression", True)
    assert (
        "no attribute 'new_function'"
        in checks["custom/base..python/added/batch1", "pair"]["detail"]
    )
    assert checks["custom/base..python/added/batch1", "pair"]["outcome"] == "new"
    assert "sources.mylib.py was" in checks["custom/base..python", "subjects"]["detail"]
    assert not list(project.root.parent.rglob("__pycache__"))

    project.write("../the base/src/mylib.py", "SECONDS = 0.003")
    current = {*project.cells()} - {*project.status()["stale"]}
    assert current == {"results/custom/python/profile-changed/seed1/batch1.json"}


def test_a_function_has_a_tail_a_curve_and_a_capacity(project):
    project.write("bench.py", BENCH)
    project.write("mylib.py", "")
    custom = {
        "recipes": recipes("swells"),
        "batch": [1, 2, "36:OOM"],
        "params": {"bytes": 2**20, "name": "x"},
    }
    project.configure(families=["custom"], custom={**QUICK, **custom, "max_batch": 39})
    assert "largest batch 37, confirmed" in project.snakemake()
    assert not list(project.results.glob("logs/runs/*/preflight.log"))
    record = project.record("results/custom/python/swells/seed1/batch2.json")
    seconds, metrics = sorted(record["samples"]["wall_seconds"]), record["metrics"]
    assert metrics["wall_time"]["value"] == pytest.approx(500 * (seconds[9] + seconds[10]))
    assert metrics["wall_time_p95"]["value"] == pytest.approx(950 * seconds[18] + 50 * seconds[19])
    assert metrics["throughput"]["value"] == pytest.approx(2 * 20 / sum(seconds))
    assert (project.results / "custom" / "plots" / "wall_time_all.svg").exists()


@pytest.mark.slow
def test_every_suite_has_pairs_and_lazy_work_is_refused(project):
    project.write("bench.py", BENCH)
    project.write("mylib.py", "")
    configure_drivers(
        project,
        {"old": "", "new": "fields.update({rate: 800, accuracy: 0.5})"},
        custom={"recipes": recipes("lazy", "keeps_state", "leaves_jax_idle"), **QUICK},
    )
    hlo = next(
        cell
        for cell in load_matrix(ConfigArguments((), ("device=cpu",))).family("hlo").cells()
        if "scan" in cell.recipe
    )
    paths = {
        dense_path("old..new"): "launches",
        "results/rgb/pillow_cpu..pillow_cpu/Transpose/seed1/batch2.json": "heat",
        dense_path("jax..jax"): "turns",
        f"results/hlo/jax..jax/{hlo.recipe}/seed1/batch1.json": "turns",
    }
    lazy, stateful, idle = (
        f"results/custom/python/{name}/seed1/batch1.json"
        for name in ("lazy", "keeps_state", "leaves_jax_idle")
    )
    output = project.snakemake(*paths, lazy, stateful, idle, ok=False)
    assert idle in project.cells()
    assert project.record(dense_path("jax..jax"))["gates"]["candidate finite"]["passed"]
    assert stateful in project.cells()
    assert "returns a generator, so its work would never run" in output
    for path, method in paths.items():
        assert project.record(path)["provenance"]["method"] == method
    assert project.record(dense_path("old..new"))["samples"]["ratios"]["throughput"] == 0.8
    assert project.record(dense_path("old..new"))["gates"]["quality"]["passed"] is False
    assert "candidate throughput" in project.cellbench("show", dense_path("jax..jax"))
