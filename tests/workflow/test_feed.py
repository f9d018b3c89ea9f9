"""`cellbench feed`, through Snakemake."""

import json
import subprocess
import sys

import pytest

from cellbench.storage.store import Store
from support.project import BIN
from support.records import make_record

SCRIPT = """
    import time, torch
    class Slow(torch.utils.data.Dataset):
        def __len__(self): return 9999
        def __getitem__(self, index): return nap(index)
    def nap(index):
        time.sleep(0.02)
        return index
    weight = torch.ones(1, requires_grad=True)
    for batch in torch.utils.data.DataLoader(Slow(), 2):
        weight.sum().backward()
        time.sleep(0.02)
    torch.save(weight, "model.pt")
"""
BRIEF = "--set=training={seeds: [1], seconds: 0, warmup_seconds: 0, tune_seconds: 1}"


def feed(project, *flags, status=0):
    words = ["feed", "--device=cpu", BRIEF, *flags, "--", sys.executable, "my train.py"]
    return project.run([BIN / "cellbench", *words], status)


@pytest.mark.slow
def test_a_starved_script_gets_its_answer_and_its_remedy(project):
    project.write("my train.py", SCRIPT)
    project.commit()
    output = feed(project, "--tune")
    assert "stopped early" in output and "The loader is the limit" in output
    results = project.root / ".cellbench/feed"
    found = json.loads((results / "training/feed.json").read_bytes())["train"]
    assert (found["bound"], found["stages"][0]["name"]) == ("loader", "nap")
    assert "3 fresh seeds" in output
    profile = json.loads((results / "training/train.speedscope.json").read_bytes())
    assert "nap" in [frame["name"] for frame in profile["shared"]["frames"]]
    assert 'download="train.speedscope.json"' in (results / "report.html").read_text()
    assert {p.name for p in project.root.iterdir()} == {
        ".git",
        ".cellbench",
        "my.yaml",
        "my train.py",
    }
    assert not subprocess.check_output(["git", "status", "--porcelain"], cwd=project.root)

    again = feed(project, "--tune")
    assert "0 to measure" in again and "[search]" not in again

    project.write("my train.py", "raise SystemExit('no data')")
    output = feed(project, "--tune", status=3)
    assert "Moved 10 stale" in output and "So 2 more were not tried" in output
    assert json.loads((results / "training/feed.json").read_bytes()) == {}


def test_bad_input_ends_with_its_own_status_and_replaces_nothing(project):
    output = feed(project, status=2)
    assert "my train.py does not exist" in output and "WorkflowError" not in output
    project.write("config.yaml", "mine")
    assert "is yours" in feed(project, "--results=.", status=2)
    assert (project.root / "config.yaml").read_text() == "mine"
    project.cellbench("init", ".")
    assert (project.root / ".cellbench/project").is_file()


@pytest.mark.slow
@pytest.mark.parametrize(("device", "count"), [("cuda", 2), ("cuda:1", 1)])
def test_a_script_sees_every_gpu_unless_one_is_chosen(project, fake_gpu, device, count):
    project.write("train.py", "import os; exit(os.environ['CUDA_VISIBLE_DEVICES'])")
    words = [BIN / "cellbench", "feed", f"--device={device}", "--", sys.executable, "train.py"]
    seen = (
        project.run(words, 3, fake_gpu | {"FAKE_NVML_TWINS": "1"})
        .partition("exit status 1: ")[2]
        .partition(".")[0]
    )
    assert len(seen.split(",")) == seen.count("GPU") == count


def test_a_short_command_says_nothing_of_another_family_in_its_folder(project):
    Store(results := project.root / ".cellbench" / "feed").add(make_record(recipe="Earlier"))
    output = project.run([BIN / "cellbench", "feed", "--", "false"], 3)
    assert "Earlier" not in output + (results / "report.html").read_text()
    assert output.splitlines()[-1] == f"Report: {results / 'report.html'}"
    assert (results / "rgb/a/Earlier/seed1/batch32.json").exists()
