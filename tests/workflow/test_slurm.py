"""Against a real Slurm: tests/slurm.sh starts one, and runs those marked."""

import subprocess

import pytest
import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.jobs.cluster import gpus_needed
from cellbench.plan.request import Request, load_matrix
from support.project import ON_SLURM, wait_for

STEP = """
    import os, time

    def build(context):
        assert "SLURM_JOB_ID" in os.environ
        while context.seed == 2 and os.path.exists("hold"):
            open("holding", "w").close()
            time.sleep(0.1)
        return lambda: sum(range(99))
"""


@pytest.mark.slurm
def test_a_cancelled_job_loses_no_cell_and_the_same_command_completes_the_matrix(project):
    project.write("step.py", STEP)
    hold = project.write("hold", "")
    project.configure(families=["custom"], custom={"recipes": {"add": "step.py:build"}})
    words = [*ON_SLURM, "--config", "custom={seconds: 0, seeds: [1, 2, 3]}"]
    with project.start_snakemake(*words) as run:
        wait_for(lambda: (project.root / "holding").exists() or run.poll() is not None)
        queue = subprocess.check_output(["squeue", "--noheader", "--format=%i %C %Z"], text=True)
        assert queue, run.stdout.read()
        [(job, cores)] = [
            line.split()[:2] for line in queue.splitlines() if str(project.root) in line
        ]
        subprocess.run(["scancel", job], check=True)
        printed = run.communicate(timeout=120)[0]
    assert run.returncode and "The job custom did not finish" in printed, printed
    assert (
        cores == subprocess.check_output(["sinfo", "--noheader", "--format=%c"], text=True).strip()
    )
    before = project.cells()
    assert len(before) == 1

    hold.unlink()
    assert "1 stored, 2 to measure" in project.snakemake(*words)
    assert len(project.cells()) == 3 and before.items() <= project.cells().items()
    assert (project.results / "report.html").exists()


def test_each_loader_is_a_job_and_rotated_rounds_and_pairs_share_one():
    overrides = (
        "device=cuda:1",
        "families=[rgb, dense]",
        "rgb={implementations: [pillow_cpu, dali_gpu]}",
        "compare=[{family: rgb, baseline: pillow_cpu, candidate: dali_gpu}]",
    )
    request = Request.of(load_matrix(ConfigArguments((), overrides)), [], with_matrix=True)
    sizes = {name: len(cells) for name, cells in request.cluster_jobs().items()}
    assert sizes == {
        "rgb-pillow_cpu": 9,
        "rgb-dali_gpu": 9,
        "dense": 12,
        "rgb-pillow_cpu..dali_gpu": 9,
    }
    assert gpus_needed(request, "dense") == 2
    assert len(request.narrowed("rgb-pillow_cpu..dali_gpu").plans) == 3
    assert not request.narrowed("dense").plans


def test_a_node_with_other_hardware_refuses_even_if_stale_cells_may_be_retired(
    project, monkeypatch
):
    from cellbench.core.errors import BadInput
    from cellbench.jobs.cluster import run_cluster_job
    from cellbench.plan.invocation import Invocation
    from cellbench.plan.run_folder import RunFolder
    from support.records import make_record

    monkeypatch.chdir(project.root)
    project.configure({"implementations": ["pillow_cpu", "kornia_cpu"]}, on_stale="retire")
    matrix = load_matrix(ConfigArguments((project.root / "my.yaml",)))
    matrix.store.add(make_record("pillow_cpu", "HorizontalFlip", batch=2))
    run, before = RunFolder(project.root / "run"), project.cells()
    run.write_invocation(Invocation(matrix.config, "cpu", frozenset(["all"]), [], True))
    with pytest.raises(BadInput, match="cpu was Some CPU"):
        run_cluster_job(run, "rgb-kornia_cpu")
    assert project.cells() == before


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["slurm_partition=gpu"], {"mem_mb=0", "runtime=720", "slurm_partition=gpu"}),
        (["runtime=60", "mem=4GB"], {"mem_mb=4000", "runtime=60"}),
    ],
)
def test_default_resources_change_only_what_they_name(project, given, expected):
    profile = yaml.safe_load((WORKFLOW_ROOT / "profiles" / "slurm" / "config.yaml").read_bytes())
    # The rest of the profile needs Slurm's plug-in.
    project.write(
        "site/config.yaml", yaml.dump({"default-resources": profile["default-resources"]})
    )
    printed = project.snakemake("--dry-run", "--profile", "site", "--default-resources", *given)
    assert expected <= set(printed.replace(",", " ").split())
