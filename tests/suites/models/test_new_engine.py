"""A new engine is three files, shown on a copy of the project."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from cellbench import WORKFLOW_ROOT

ENGINE = """
import numpy as np

class ENGINE:
    def __init__(self, setup): pass
    def to_device(self, arrays): return arrays
    def to_host(self, value): return value
    def predict(self, batch): return batch[0].sum(1)
    def loss(self, outputs, batch): return np.square(outputs).mean()
"""
ENVIRONMENT = "dependencies: [python=3.11, pip, pip: [numpy==2.4.6]]"
LINE = 'ENGINES["plain"] = BuiltIn("plain_engine", "plain", ["numpy"], unsupported={"lstm": "no"})'
USE = """
import json, sys
from cellbench.config.arguments import ConfigArguments
from cellbench.measure.steps import run_steps
from cellbench.plan.request import load_matrix
from cellbench.storage.lock import machine_lock

def run(name, program, assignment, steps):
    with machine_lock(exclusive=False) as lock:
        return run_steps(program, assignment, steps, None, sys.stderr.buffer, lock, 60)

settings = "dense={implementations: plain, recipes: infer-fp32, samples: 8, batch: 8}"
matrix = load_matrix(ConfigArguments((), ("device=cpu", settings)))
dense = matrix.family("dense")
[finding] = dense.preflight(dense.cells(), dense.prepare(), run).values()
recipes = ("startup-fp32", "deployment-fp32", "quality-fp32")
print(json.dumps({
    "trial": finding.gates["same_work"]["detail"],
    "install": dense.program(dense.cells()[0], None).install_command.split()[-1],
    "studies": [dense.why_unsupported("plain", recipe) for recipe in recipes],
    "lstm": matrix.family("lstm").why_unsupported("plain", "infer-fp32"),
}))
"""


def test_an_engine_file_an_env_file_and_a_line_make_an_engine():
    for folder in ("workflow", "config", "envs"):
        shutil.copytree(WORKFLOW_ROOT / folder, folder)
    shutil.copy(WORKFLOW_ROOT / "pyproject.toml", ".")
    engines = Path("workflow/scripts/cellbench/suites/models/engines")
    (engines / "plain_engine.py").write_text(ENGINE)
    Path("envs/plain.yaml").write_text(ENVIRONMENT)
    with (engines / "table.py").open("a") as table:
        table.write(LINE)

    env = os.environ | {"PYTHONPATH": str(Path("workflow/scripts").absolute())}
    assert json.loads(subprocess.check_output([sys.executable, "-c", USE], env=env)) == {
        "trial": "no other built-in engine ran the same weights",
        "install": "numpy==2.4.6",
        "studies": [*["the engine has no small application"] * 2, None],
        "lstm": "no",
    }
