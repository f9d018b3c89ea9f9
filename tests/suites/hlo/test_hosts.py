"""Several hosts on this machine, through real jax.distributed."""

import os
import time
from contextlib import chdir

import pytest

from cellbench.suites.hlo.hosts import host, places
from cellbench.suites.hlo.hosts.merging import stragglers
from support import hosts
from support.jobs import configure, measure, request, write


def test_without_a_cluster_or_hosts_local_the_target_is_not_run(project):
    hosts.configure(project, ["reduce", "reduce_twin"])
    with chdir(project.root):
        assert [cell.recipe for cell in request().cells] == ["reduce_twin_x86_1h1d_presubmit"]
        hosts.configure(project, ["reduce", "reduce_twin"], hosts="slurm")
        assert [*request().cluster_jobs()] == ["hlo-2-nodes", "hlo"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({}, {}),
        ({"stalled_seconds": 0.5}, {"b": "it stood still for 0.50 s of the window"}),
        ({"pace": 50}, {"b": "alone, it works at 50% of the best pace"}),
        ({"wall_seconds": [2]}, {"b": "its runs take 2.0× the quickest's"}),
        ({"pace": 50, "wall_seconds": [0.1]}, {"b": "alone, it works at 50% of the best pace"}),
    ],
)
def test_a_straggler_is_named_and_not_the_host_that_waits_for_it(change, named):
    host = {"wall_seconds": [1], "stalled_seconds": 0, "pace": 100}
    assert stragglers([{**host, "name": "a"}, {**host, "name": "b", **change}]) == named


@pytest.mark.slow
@pytest.mark.heavy
def test_real_collectives_give_the_values_of_one_device_and_listen_on_loopback(project):
    hosts.configure(project, hosts.PROGRAMS, hosts="local")
    addresses = []
    with hosts.once_joined(project, lambda *both: addresses.extend(map(hosts.listening, both))):
        assert not project.measure().failures
    record = hosts.assert_twins_agree(project)
    assert "trial: its 2 hosts shared one machine, over loopback" in record["reasons"]
    assert record["spec"]["work"]["recipe"]["hosts_on"] == "local"
    assert {ip.removeprefix("::ffff:") for own in addresses for ip in own} == {"127.0.0.1"}


@pytest.mark.slow
@pytest.mark.heavy
@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda first, _: first.kill(), "host 0 died"),
        (lambda _, second: second.kill(), "host 1 died"),
        (hosts.stop, "host 1 has stopped"),
    ],
    ids=["coordinator killed", "killed", "stopped"],
)
def test_a_host_that_is_lost_is_named_and_leaves_no_process(project, act, message):
    hosts.configure(project, ["reduce"], {"timeout_seconds": 8}, hosts="local", repeats=100_000)
    with hosts.once_joined(project, act):
        [failure] = project.measure().failures
    assert failure.startswith(message) and not hosts.host_processes(project)


@pytest.mark.heavy
@pytest.mark.slow
def test_a_host_that_is_slowed_is_named_in_the_record(project):
    def slow_down(_, second):
        while True:
            second.suspend()
            time.sleep(0.1)
            second.resume()
            time.sleep(0.05)

    hosts.configure(project, ["reduce"], hosts="local", repeats=300)
    with hosts.once_joined(project, slow_down):
        record = project.measure().record
    assert record.provenance["stragglers"] == ["host 1"]


@pytest.mark.heavy
def test_a_pair_compares_the_outputs_of_its_sides():
    # XLA's simplifier takes (x + 1e9) − 1e9 for x. Without it, x is lost in the rounding.
    write(
        "p.hlo",
        """HloModule m
        ENTRY e { x = f32[2] parameter(0)
          up = f32[2] constant({1e9, 1e9})  down = f32[2] constant({-1e9, -1e9})
          y = f32[2] add(x, up)  ROOT z = f32[2] add(y, down) }""",
    )
    flags = {"strict": "--xla_disable_hlo_passes=algsimp", "fast": []}
    pair = {"family": "hlo", "baseline": "strict", "turn_seconds": 0.02, "same_output": True}
    configure(
        hlo={"artifacts": ["p.hlo"], "seeds": [1], "repeats": 2},
        implementations={name: {"backend": "jax", "flags": flag} for name, flag in flags.items()}
        | {"again": {"backend": "jax", "flags": flags["strict"]}},
        compare=[{**pair, "candidate": name} for name in ("again", "fast")],
    )
    assert [check.outcome for check in measure().checks if check.name == "output"] == [
        "passed",
        "failed",
    ]


def test_another_node_chooses_its_own_cores(monkeypatch):
    """The first node has core 4095, which this one lacks."""
    monkeypatch.setattr(places, "job_nodes", lambda: ["one", "two"])
    monkeypatch.setattr(places, "_address_of", lambda node: "127.0.0.1")
    monkeypatch.setenv("SLURMD_NODENAME", "one")
    assignment = {"hosts_on": "slurm", "hosts": 2, "device": "cpu", "cores": [4095]}
    first, second = places.find_places(assignment)
    assert first.cores == [4095]
    pinned = []
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {6, 7})
    monkeypatch.setattr(os, "sched_setaffinity", lambda pid, cores: pinned.append(cores))
    host.pin(second.cores, count=1)
    assert pinned == [[6]]
