import json
import site
import subprocess
import sys
import venv

import pytest

from cellbench import WORKFLOW_ROOT


@pytest.mark.slow
def test_from_the_wheel_init_makes_a_project_whose_main_job_ends_with_a_report(project, tmp_path):
    """The new environment borrows the libraries, but not the clone's editable install."""
    pip = [sys.executable, "-m", "pip", "--quiet"]
    offline = ["--no-deps", "--no-index"]
    subprocess.run([*pip, "wheel", *offline, "--no-build-isolation", WORKFLOW_ROOT], check=True)
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    subprocess.run(
        [*pip, "--python", python, "install", *offline, *tmp_path.glob("*.whl")], check=True
    )
    [own] = tmp_path.glob("env/lib/*/site-packages")
    (own / "borrowed.pth").write_text("\n".join(site.getsitepackages()))

    init = [tmp_path / "env/bin/cellbench", "init", "."]
    project.run(init, 0)
    config = project.root / "config/config.yaml"
    assert "implementations: [pillow_cpu, torchvision_cpu," in config.read_text()
    project.configure({"recipes": "Transpose"})
    config.write_bytes((project.root / "my.yaml").read_bytes())
    assert "Kept your config/config.yaml" in project.run(init, 0)
    project.run([python, "-m", "snakemake", "--cores", "1"], 0)

    [(content, _)] = project.cells().values()
    assert json.loads(content)["provenance"]["cellbench"]["path"] == str(own / "cellbench/workflow")
    assert "pillow_cpu" in (project.results / "report.html").read_text()
