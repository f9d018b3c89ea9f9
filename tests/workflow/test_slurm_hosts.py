"""XLA programs on the two nodes of a real Slurm, which tests/slurm.sh starts."""

import subprocess

import pytest

from cellbench import WORKFLOW_ROOT
from support import hosts
from support.project import ON_SLURM

pytestmark = pytest.mark.slurm

# The host that submits needs no backend, so the test's own Python may lack jax.
JAX = {
    "implementations": {
        "own": {"backend": "jax", "python": str(WORKFLOW_ROOT / ".venv/bin/python")}
    }
}


def test_two_nodes_give_the_values_of_one_device(project):
    hosts.configure(project, hosts.PROGRAMS, JAX, implementations="own")
    project.snakemake(*ON_SLURM)
    record = hosts.assert_twins_agree(project)
    assert [host["name"] for host in record["samples"]["hosts"]] == ["host 0 (one)", "host 1 (two)"]
    assert record["spec"]["work"]["recipe"]["hosts_on"] == "slurm"


def test_a_stopped_host_is_named_and_no_process_stays_on_its_node(project):
    shared = {**JAX, "timeout_seconds": 8}
    hosts.configure(project, ["reduce"], shared, implementations="own", repeats=100_000)
    with hosts.once_joined(project, hosts.stop):
        printed = project.snakemake(*ON_SLURM, ok=False)
    assert "host 1 (two) has stopped" in printed and not hosts.host_processes(project)
    assert str(project.root) not in subprocess.check_output(["squeue", "--format=%Z"], text=True)
