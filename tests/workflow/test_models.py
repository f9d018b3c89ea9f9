"""The built-in engines, through the real workflow."""

import pandas as pd
import pytest

from support.drivers import DENSE, dense_path


def test_torch_and_jax_do_the_same_work_and_learn_alike(project):
    dense = {**DENSE, "samples": 4100, "hidden": 16, "batch": [64], "epochs": 3}
    project.configure(families=["dense"], dense={**dense, "recipes": ["train-fp32", "infer-bf16"]})
    project.snakemake("gate")
    torch, jax = (project.record(dense_path(name, batch=64)) for name in ("torch", "jax"))
    for record in (torch, jax):
        seconds = record["samples"]["epoch_seconds"]
        assert len(seconds) == 3
        assert record["metrics"]["throughput"]["value"] == 4096 / sorted(seconds)[1]
        assert record["provenance"]["shape"] == {"parameters": "481", "samples": "4096"}
        assert record["gates"]["same_work"]["mark"] == "same"
    accuracy = torch["metrics"]["test_accuracy"]["value"]
    assert 0.85 < accuracy == pytest.approx(jax["metrics"]["test_accuracy"]["value"], abs=0.002)
    gates = pd.read_csv(project.results / "dense" / "summary.csv").set_index("recipe")["gates"]
    assert all("quality: not assessed" in text for text in gates["infer-bf16"])
    assert " 4. met" in project.cellbench("show", "results/dense")


@pytest.mark.slow
def test_a_built_in_engine_reaches_the_memory_cap_and_not_the_machines(project):
    # Each layer's output takes 16 KiB a sample, so a batch of 2**20 would need over 16 GiB.
    dense = {**DENSE, "implementations": ["torch"], "hidden": 4096, "recipes": ["infer-fp32"]}
    project.configure(families=["dense"], dense={**dense, "memory_cap_mib": 900})
    paths = [dense_path("torch", "capacity-infer-fp32", batch=batch) for batch in (2048, 2**20)]
    project.snakemake(*paths)
    fits, beyond = map(project.record, paths)
    assert (fits["outcome"], beyond["outcome"]) == ("ok", "oom")
    assert fits["metrics"]["throughput"]["value"] is None
