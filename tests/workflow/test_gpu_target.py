"""`make test-gpu` itself, with every GPU hidden."""

import os
import re
import subprocess

from cellbench import WORKFLOW_ROOT
from support.project import BIN


def test_it_goes_on_after_a_failure_logs_each_result_and_does_not_pass_without_a_gpu(tmp_path):
    log = tmp_path / "a folder" / "log.txt"
    done = subprocess.run(
        ["make", "test-gpu", "PARTS=xla modalities", f"BIN={BIN}", f"GPU_LOG={log}"],
        cwd=WORKFLOW_ROOT,
        env={**os.environ, "CUDA_VISIBLE_DEVICES": "", "PYTEST_ADDOPTS": "-p no:cacheprovider"},
        capture_output=True,
        text=True,
    )
    assert done.returncode
    assert "Parts that failed: xla modalities." in done.stdout
    failed = re.findall(r" failed tests/gpu/test_(\w+)\.py", log.read_text())
    assert list(dict.fromkeys(failed)) == ["xla", "modalities"]
    assert "needs a GPU" in log.read_text()


def test_every_file_is_a_part():
    [parts] = re.findall(r"(?m)^PARTS := (.*)", (WORKFLOW_ROOT / "Makefile").read_text())
    files = (WORKFLOW_ROOT / "tests" / "gpu").glob("test_*.py")
    assert sorted(parts.split()) == sorted(file.stem.removeprefix("test_") for file in files)
