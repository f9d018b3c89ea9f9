"""The examples of each page, or of each of its sections, in a clone and in a project folder.

A block whose first line is a comment with a file's name is saved as that file. Any other YAML
block must be a config that loads. The shell blocks run in order.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from PIL import Image

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.plan.request import load_matrix
from support.cloud import ComputeStandIn, serve_json
from support.project import BIN, commit_all

PAGES = {
    page.stem: page for page in [*WORKFLOW_ROOT.glob("docs/*.md"), WORKFLOW_ROOT / "README.md"]
}
TESTED_ELSEWHERE = {"reference/Installing"}  # by test_package.py
PRINTS = {
    "README/": r"1\. pillow_cpu .*Report: results/report.html",
    "images/Rank the rows that you choose": r"Left out.*notes\.txt.*1\. pillow_cpu",
    "images/Your own pipeline": r"fed at 600.*How many workers.*my_compose ImageNetTrain batch1: ",
    "models/The models": r"Checklist.*Verdict: results/",
    "models/Startup, size and quality": r"startup study.*deployment study.*quality study",
    "models/Your engine": r"(example|torch) runs at ",
    "against/Any function": r"custom cells: 4 done",
    "against/Any two sides": r"packaging was 24.2, is now 26.4.*1 run\(s\).*Report: ",
    "xla/": r"WALL_TIME: .* against a baseline",
    "xla/Your program": r"hlo cells: 2 done.*my_layer_x86_1h1d_presubmit",
    "reference/Bands, clips and volumes": r"9ch cells: 1 .*video cells: 1 .*volume cells: 1 ",
    "reference/A run for publication": r"holds.*\nmeasure +\d+\n",
    "reference/A Slurm cluster": r"\ncluster_job +7\n",
    "reference/Google Cloud": r"1\. pillow_cpu.*Would try us-central1-a",
}
LOADER = {"limit": 2, "seeds": 1, "batch": 1, "size": 32}
OTHERS = {**LOADER, "implementations": "albumentationsx_cpu", "recipes": "Resize"}
BELOW = {
    "rgb": {"implementations": "pillow_cpu", "recipes": "Transpose"}
}  # the gate needs no other
ABOVE = {
    "rgb": LOADER,
    **dict.fromkeys(("9ch", "video", "volume"), OTHERS),
    "dense": {"samples": 1024, "hidden": 8, "seeds": 0, "batch": 64, "epochs": 1, "repeats": 1},
    "hlo": {"seeds": 1},
    "custom": {"seeds": [1, 2], "seconds": 0},
}
ONE_MODEL = {"families": "dense", "dense": {"implementations": "torch", "recipes": "infer-fp32"}}
ABOVE_PRESETS = {
    "xla/": {"hlo": {"recipes": "layer_norm"}},
    "images/Your own pipeline": {"rgb": {"implementations": "my_compose", "size": 224}},
    "models/The models": ONE_MODEL,
    "models/Your engine": {"dense": {"recipes": "infer-fp32"}},
    "models/Startup, size and quality": {
        "families": "dense",
        "dense": {"implementations": "jax", "launches": 1, "quality_seeds": 42},
    },
}
NEGATE = "HloModule m\nENTRY e { x = f32[64] parameter(0)  ROOT y = f32[64] negate(x) }\n"
# What the pages take the reader to have.
GIVEN = {
    "../home/datasets/my photos/notes.txt": "no image",
    "my_layer.mlir": (WORKFLOW_ROOT / "config/hlo/layer_norm.mlir").read_text(),
    "dump/module_0000.before_optimizations.txt": NEGATE,
}


SECTIONS = {
    f"{name}/{heading}": text
    for name, page in PAGES.items()
    for parts in [["", *re.split(r"(?m)^## (.*)\n", page.read_text())]]
    for heading, text in zip(parts[::2], parts[1::2], strict=True)
}


def blocks(section):
    return re.findall(r"(?ms)^```(sh|yaml|python)\n(.*?)^```", SECTIONS[section])


def test_every_section_with_commands_is_run():
    with_commands = {one for one in SECTIONS if any(kind == "sh" for kind, _ in blocks(one))}
    assert with_commands == {*PRINTS, *TESTED_ELSEWHERE}


@pytest.mark.manual
@pytest.mark.parametrize(
    ("page", "place"),
    [("README/", "clone")]
    + [(page, place) for page in PRINTS if page != "README/" for place in ("project", "clone")],
)
def test_the_examples_run(page, place, tmp_path, storage, monkeypatch):
    folder = make_folder(tmp_path / "work", place)
    monkeypatch.chdir(folder)
    output = ""
    with serve_json(ComputeStandIn().answer) as compute:
        env = {
            **os.environ,
            **write_settings(tmp_path, page),
            "PATH": os.pathsep.join([str(folder / ".venv/bin"), str(BIN), os.environ["PATH"]]),
            "HOME": str(tmp_path / "home"),
            "CELLBENCH_COMPUTE_EMULATOR": compute,
        }
        for kind, text in blocks(page):
            text = text.replace("gs://my-bucket", "gs://bench")
            text = text.replace("- {family: ", "- {budget_seconds: 0, turn_seconds: 0.01, family: ")
            if name := re.match(r"# ([\w/]+\.(?:py|ya?ml))", text):
                write(folder / name[1], text)
                commit_all(folder)
            elif kind == "yaml":
                config = write(tmp_path / "block.yaml", text)
                assert load_matrix(ConfigArguments((config,), ("device=cpu",))).cells()
            elif kind == "sh":
                output += run(re.sub(r"(?m)^make test.*$", "", text), env)
    assert re.search(PRINTS[page], output, re.DOTALL), output


def run(script, env):
    done = subprocess.run(
        ["bash", "-ex", "-c", script],
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0 and "Traceback" not in done.stdout, done.stdout
    return done.stdout


def make_folder(folder, place):
    """Its .venv counts as installed, and holds the commands that shrink each run."""
    if place == "clone":
        listed = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        for name in subprocess.check_output(listed, cwd=WORKFLOW_ROOT, text=True).split("\0")[:-1]:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(WORKFLOW_ROOT / name, folder / name)
    else:
        subprocess.run([BIN / "cellbench", "init", folder], check=True)
    for name in ("snakemake", "cellbench"):
        shrink = f'"{sys.executable}" "{Path(__file__).with_name("shrink.py")}" "{BIN / name}"'
        write(folder / ".venv/bin" / name, f'#!/bin/sh\nexec {shrink} "$@"\n').chmod(0o755)
    for name in ("bin/activate", "bin/python", ".default"):
        write(folder / ".venv" / name, "")
    for name, text in GIVEN.items():
        write(folder / name, text)
    Image.linear_gradient("L").save(folder / "../home/datasets/my photos/one.jpg")
    commit_all(folder)
    return folder


def write_settings(folder, page):
    layers = {"BELOW": BELOW, "ABOVE": ABOVE, "ABOVE_PRESETS": ABOVE_PRESETS.get(page, {})}
    return {
        name: str(write(folder / f"{name}.yaml", yaml.safe_dump({**layer, "device": "cpu"})))
        for name, layer in layers.items()
    }


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path
