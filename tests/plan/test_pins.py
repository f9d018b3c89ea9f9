import re
import shutil

from cellbench import WORKFLOW_ROOT
from cellbench.plan.pins import lock_file_problems


def test_the_lock_files_agree_and_a_disagreement_is_named(tmp_path):
    assert lock_file_problems(WORKFLOW_ROOT) == []
    shutil.copytree(WORKFLOW_ROOT / "envs", tmp_path / "envs")
    shutil.copy(WORKFLOW_ROOT / "pyproject.toml", tmp_path)
    assert "cannot be read" in lock_file_problems(tmp_path)[0]
    pins = (WORKFLOW_ROOT / "constraints.txt").read_text()
    pins = re.sub(r"(?m)^ruff==.*$", "", re.sub(r"(?m)^pillow==.*$", "pillow==12.0", pins))
    (tmp_path / "constraints.txt").write_text(pins)
    found = [
        re.search(r"'(\w+).*' in (\S+)\. ", text).groups() for text in lock_file_problems(tmp_path)
    ]
    assert {("ruff", "pyproject.toml"), ("pillow", "envs/pillow.yaml")} <= {*found}
    assert {name for name, _ in found} == {"ruff", "pillow"}
