"""What stops a run before its first cell, and what makes a stored cell stale."""

import importlib.util
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.inspection import Inspection
from cellbench.plan.request import Request, load_matrix
from support.project import GRAY_BACKEND
from support.records import make_record

MINE = {"mine": {"backend": "mine.py:build"}}


def test_a_backend_that_is_not_installed_stops_the_run_with_its_install_command(project):
    project.run([sys.executable, "-m", "venv", "--without-pip", "bare"], 0)
    bare = {"bare": {"backend": "dali_cpu", "python": "bare/bin/python"}}
    project.configure({"implementations": ["pillow_cpu", "bare"]}, implementations=bare)
    with pytest.raises(BadInput, match=r"bare/bin/python'? -m pip install .*nvidia-dali"):
        project.measure()
    assert project.cells() == {}


def test_a_pipelines_cell_is_stale_once_its_loader_or_its_backend_differs(project, monkeypatch):
    def inspection(**rgb):
        project.configure({"implementations": "mine", **rgb}, implementations=MINE)
        matrix = load_matrix(ConfigArguments((Path("my.yaml"),), ()))
        matrix.family("rgb").prepare()
        return Inspection(Request.of(matrix, [], with_matrix=True))

    monkeypatch.chdir(project.root)
    project.write("mine.py", GRAY_BACKEND)
    first = inspection()
    [cell] = first.cells
    first.request.matrix.store.add(replace(make_record(), cell=cell, spec=first.spec(cell)))
    assert inspection().stale == {}
    assert "work.settings.workers was 1, is now 2" in inspection(workers=2).stale[cell]
    project.write("mine.py", GRAY_BACKEND.replace("128", "127"))
    assert "subject.sources.mine.py was" in inspection().stale[cell]


@pytest.mark.heavy
def test_upgrading_one_library_makes_only_its_cells_stale(tmp_path, monkeypatch):
    rgb = "rgb={implementations: all, recipes: Resize, seeds: 1, limit: 2}"
    request = Request.of(
        load_matrix(ConfigArguments((), ("device=cpu", rgb))), [], with_matrix=True
    )
    inspection = Inspection(request)
    for cell in request.cells:
        request.matrix.store.add(replace(make_record(), cell=cell, spec=inspection.spec(cell)))
    for module, row in [
        ("PIL", "pillow_cpu"),
        ("kornia_rs", "kornia_cpu"),
        ("cv2", "albumentationsx_cpu"),
    ]:
        site = tmp_path / f"newer-{module}"
        (site / "it.dist-info").mkdir(parents=True)
        (site / module).symlink_to(Path(importlib.util.find_spec(module).origin).parent)
        (site / "it.dist-info/METADATA").write_text("Name: it\nVersion: 99\n")
        (site / "it.dist-info/RECORD").write_text(f"{module}/__init__.py,,\n")
        monkeypatch.setenv("PYTHONPATH", str(site))
        assert [cell.implementation for cell in Inspection(request).stale] == [row]
