"""`cellbench check` lists all that would stop a run."""

import pytest

from support.configs import explosion

MINE = {"mine": {"backend": "mine.py:build"}}


def test_check_lists_every_obstacle(project):
    (project.root / "empty").mkdir()
    rgb = {"data": "empty", "implementations": "mine", "batch": 65536, "workers": 999, "size": 999}
    project.configure(rgb, implementations=MINE, device="cuda")
    output = project.cellbench("check", status=2, env={"CUDA_VISIBLE_DEVICES": ""})
    for phrase in ("needs a GPU", "holds no whole JPEG", "mine.py does not exist", "shared memory"):
        assert phrase in output


def test_check_refuses_a_gpu_whose_memory_cannot_be_read(project, fake_nvml):
    project.configure(device="cuda", accept="valid")
    env = {**fake_nvml, "CUDA_VISIBLE_DEVICES": "0"}
    assert "A run may start" in project.cellbench("check", env=env)
    output = project.cellbench("check", status=2, env={**env, "FAKE_NVML_DENY": "1"})
    assert "no cell could be valid" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rgb: {recipes: [Resise]}", "line 1: rgb.recipes: unknown recipe"),
        ("device: cpu\ndevice: cuda", "line 2: duplicate key"),
        ("rgb:\n\tsize: 3", "line 2: not valid YAML"),
        (explosion("{<<: [#, #, #, #, #, #, #, #, #]}"), "more than 50,000 values"),
        (explosion("{a: #, b: #, c: #, d: #, e: #, f: #, g: #}"), "more than 50,000 values"),
        ("- x\n" * 2**19, "larger than the limit"),
    ],
    ids=range(6),
)
def test_a_bad_config_is_refused_before_it_is_expanded(project, text, message):
    project.write("my.yaml", text)
    assert message in project.cellbench("check", status=2)
    assert not project.results.exists()
