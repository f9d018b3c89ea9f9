import json
import sys
from pathlib import Path

import pytest

from cellbench import WORKFLOW_ROOT
from cellbench.core.errors import BadInput
from cellbench.plan.environments import note_prefix
from cellbench.suites.augment.modalities import MODALITIES
from support.disks import damage, others_can_read


@pytest.mark.conda
def test_a_backend_runs_in_its_own_environment(project):
    hlo = {"recipes": ["layer_norm"], "seeds": [1], "repeats": 2, "threads": 1}
    project.configure(families=["hlo"], hlo=hlo)
    project.snakemake("--sdm", "conda")
    [(content, _)] = project.cells().values()
    provenance = json.loads(content)["provenance"]
    prefix = Path(provenance["interpreter"]["prefix"])
    assert prefix.is_relative_to(project.root) and (prefix / "conda-meta").is_dir()
    assert not list(prefix.glob("lib/*/site-packages/snakemake"))
    assert provenance["command"].endswith("--sdm conda")
    assert "1 done" in project.cellbench("status", "--sdm", "conda")


def test_an_environment_that_is_not_condas_or_not_built_is_refused(project):
    with pytest.raises(BadInput, match="activated no conda environment"):
        note_prefix("jax", str(project.root))
    printed = project.cellbench("check", "--sdm", "conda", status=2)
    assert "envs/pillow.yaml is not built" in printed and sys.executable not in printed


def test_every_backend_has_an_environment():
    names = {
        "torch",
        "jax",
        *(library.extra for one in MODALITIES.values() for library in one.libraries.values()),
    }
    assert names <= {file.stem for file in WORKFLOW_ROOT.glob("envs/*.yaml")}


@pytest.mark.conda
def test_a_damaged_environment_of_an_implementation_is_made_again(project, tmp_path):
    project.write("env.yaml", "channels: [conda-forge, nodefaults]\ndependencies: [python=3.12]")
    project.write("bench.py", "def build(context): return int")
    custom = {"recipes": {"one": "bench.py:build"}, "implementations": ["own"]}
    own = {"backend": "python", "conda": "env.yaml"}
    project.configure(families=["custom"], custom=custom, implementations={"own": own})
    assert "Making the environment" in project.snakemake("validate")
    assert "Making the environment" not in project.snakemake("build")
    [module] = (tmp_path / "cache").glob("conda/*/lib/python3.12/this.py")
    whole = module.read_bytes()
    damage(module)
    assert not others_can_read(module)
    project.snakemake("build")
    assert module.read_bytes() == whole
