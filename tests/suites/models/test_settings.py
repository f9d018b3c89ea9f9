import pytest

from support.drivers import DENSE


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"dense": {"batch": [2000]}}, "the data has 1,024 samples for train-fp32"),
        ({"dense": {"batch": ["8:OOM"], "memory_cap_mib": 10**8}}, "could take this machine down"),
        ({"dense": {"batch": ["8:00M"]}}, 'or "N:OOM"'),
        ({"dense": {"recipes": ["train-tf32"]}}, "Did you mean train-fp32"),
        ({"lock_clocks": True}, "give a graphics clock in MHz"),
        ({"implementations": {"x": {"backend": "driver"}}}, "give either a 'binary'"),
        ({"implementations": {"x": {"backend": "jax", "binary": "b"}}}, "does not take this key"),
    ],
)
def test_a_config_that_cannot_work_is_refused_at_its_line(project, change, message):
    project.configure(
        families=["dense"], **{**change, "dense": {**DENSE, **change.get("dense", {})}}
    )
    output = project.cellbench("check", status=2)
    assert message in output
    assert "my.yaml, line" in output


def test_a_pipeline_may_keep_a_name_that_an_engine_has(project):
    implementations = {"torch": {"backend": "torchvision_cpu"}}
    project.configure({"implementations": ["torch"]}, implementations=implementations)
    assert project.status()["missing"] == ["results/rgb/torch/HorizontalFlip/seed1/batch2.json"]
