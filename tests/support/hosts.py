"""XLA programs for 2 hosts × 2 devices, each with a twin for one device."""

import json
import os
import signal
import threading
from contextlib import contextmanager, suppress

import psutil
import pytest

from support.project import wait_for

ADD = "add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }"
DOT = "lhs_contracting_dims={1}, rhs_contracting_dims={0}"
# Each device gets the same x and w, which the twins repeat to stand for all four.
PROGRAMS = {
    "reduce": f"""HloModule m, replica_count=4
{ADD}
ENTRY e {{ x = f32[8] parameter(0)
  r = u32[] replica-id()  f = f32[] convert(r)  b = f32[8] broadcast(f), dimensions={{}}
  y = f32[8] multiply(x, b)
  ROOT s = f32[8] all-reduce(y), replica_groups={{{{0,1,2,3}}}}, to_apply=add }}""",
    "reduce_twin": """HloModule m
ENTRY e { x = f32[8] parameter(0)  c = f32[] constant(6)  b = f32[8] broadcast(c), dimensions={}
  ROOT y = f32[8] multiply(x, b) }""",
    "product": f"""HloModule m, num_partitions=4
ENTRY e {{ x = f32[3,16] parameter(0), sharding={{devices=[1,4]0,1,2,3}}
  w = f32[16,2] iota(), iota_dimension=0, sharding={{devices=[4,1]0,1,2,3}}
  ROOT y = f32[3,2] dot(x, w), {DOT}, sharding={{replicated}} }}""",
    "product_twin": f"""HloModule m
ENTRY e {{ p = f32[3,4] parameter(0)  x = f32[3,16] concatenate(p, p, p, p), dimensions={{1}}
  w = f32[16,2] iota(), iota_dimension=0
  ROOT y = f32[3,2] dot(x, w), {DOT} }}""",
}


def configure(project, names, shared=(), **hlo):
    benchmarks = []
    for name in names:
        project.write(f"{name}.hlo", PROGRAMS[name])
        count = 1 if name.endswith("twin") else 2
        target = {"hardware_category": "CPU_X86", "workflow_type": "PRESUBMIT"}
        target["topology"] = {"num_hosts": count, "num_devices_per_host": count}
        target["runtime_flags"] = "--hlo_argument_mode=use_shared_random_inputs"
        artifact = {"input_format": "HLO_TEXT", "artifact_path": f"{name}.hlo"}
        benchmarks.append({"name": name, "input_artifact": artifact, "hardware_targets": [target]})
    project.write("r.yml", json.dumps({"benchmarks": benchmarks}))
    hlo = {"registry": "r.yml", "seeds": [1], "repeats": 5, **hlo}
    project.configure(families=["hlo"], hlo=hlo, **dict(shared))


def assert_twins_agree(project):
    cells = {
        path.split("/")[3].partition("_x86")[0]: project.record(path) for path in project.cells()
    }
    for name in ("reduce", "product"):
        own, twin = cells[name]["samples"], cells[f"{name}_twin"]["samples"]
        assert own["output"]["floats"] == pytest.approx(4 * twin["output"]["floats"], rel=1e-5)
        assert min(twin["output"]["floats"]) > 0
        first, second = (host["wall_seconds"] for host in own["hosts"])
        assert own["wall_seconds"] == list(map(max, first, second)) and len(first) == 5
        assert all(host["peak_host_memory_mib"] > 20 for host in own["hosts"])
    return cells["reduce"]


def host_processes(project):
    """This project's, and in the order of their start."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            words = process.cmdline()
            is_host = (
                any("hosts.host import serve" in word for word in words) and words[0] != "srun"
            )
            found += [process] if is_host and process.cwd() == str(project.root) else []
    return sorted(found, key=lambda process: process.pid)


def listening(process):
    return [one.laddr.ip for one in process.net_connections() if one.status == "LISTEN"]


@contextmanager
def once_joined(project, act):
    """Calls it with the two hosts, in a thread."""

    def watch():
        wait_for(lambda: len(own := host_processes(project)) == 2 and all(map(listening, own)))
        with suppress(psutil.Error):
            act(*host_processes(project))

    (thread := threading.Thread(target=watch, daemon=True)).start()
    yield
    thread.join(10)


def stop(_, second):
    os.kill(second.pid, signal.SIGSTOP)
