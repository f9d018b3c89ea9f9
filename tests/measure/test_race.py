"""Rows take turns, each is charged its own time, and none that turns would flatter takes any."""

import json
import os
import re
import signal
import socket
import time
from datetime import UTC, datetime
from pathlib import Path

import pandas as pd
import psutil
import pytest

from cellbench.core.speed import schedule_of, speed_of
from cellbench.measure import race
from support.jobs import configure, measure, request, write
from support.project import cell_path, wait_for

STEPS = """
    import os, select, socket, time

    def spin(clock, seconds):
        end = clock() + seconds
        while clock() < end:
            pass

    def build(context):
        kind, calls = os.environ["KIND"], iter(range(10**9))
        order = os.open("order", os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        if kind == "port":
            build.held = socket.socket()
            build.held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
            build.held.bind(("127.0.0.1", int(os.environ["PORT"])))

        def step():
            call = next(calls)
            os.write(order, kind[0].encode())
            spin(time.perf_counter if kind == "watches" else time.thread_time, 0.02)
            if kind == "sleeps" or (kind == "stalls" and call == 6):
                time.sleep(0.1)
            if kind == "native":
                select.select([], [], [], 0.1)
            if kind == "crashes" and call == 6:
                os._exit(7)
            os.write(order, b".")

        return step
"""


def rows(*kinds, env=(), steps=8, **shared):
    write("bench.py", STEPS)
    names = {f"{kind}{at}": kind for at, kind in enumerate(kinds)}
    entries = {n: {"backend": "python", "env": {"KIND": k, **dict(env)}} for n, k in names.items()}
    custom = {"implementations": [*names], "steps": steps, "warmup_steps": 2}
    configure(custom, implementations=entries, **shared)


def methods(found):
    return {record.cell.implementation: schedule_of(record)["method"] for record in found.records}


def test_rows_take_turns_of_whole_steps():
    rows("abacus", "beads", "computes")
    schedules = [schedule_of(record) for record in measure().records]
    assert len({own["heat"] for own in schedules}) == 1
    assert all(own["turns"] >= 8 and len(own["rows"]) == 3 for own in schedules)
    order = Path("order").read_text()
    assert set(order[1::2]) == {"."}  # no step began before the last had ended
    assert all(len(re.findall(f"({name}\\.)+", order)) > 3 for name in "abc")


def test_a_rare_stall_counts_in_full_though_it_outlasts_a_turn():
    rows("computes", "stalls", "computes")
    found = measure()
    assert set(methods(found).values()) == {"turns"}
    assert max(found.records[1].samples["wall_seconds"]) >= 0.12


@pytest.mark.parametrize(
    ("kind", "why", "least_seconds"),
    [
        ("sleeps", "reads a clock", 0.12),
        ("watches", "reads a clock", 0.02),
        ("native", "waits", 0.12),
    ],
)
def test_a_row_that_a_pause_could_flatter_has_an_unbroken_window(kind, why, least_seconds):
    rows("computes", kind, "computes")
    found = measure()
    assert methods(found) == {"computes0": "turns", f"{kind}1": "apart", "computes2": "turns"}
    assert why in schedule_of(found.records[1])["why"] and why in found.records[1].notes[-1]
    assert min(found.records[1].samples["wall_seconds"]) >= least_seconds - 1e-5


@pytest.mark.parametrize(
    ("asleep_seconds", "has_waited"),
    [(0.2, False), (0.22, False), (0.25, True), (0.9, True)],
)
def test_a_loader_is_credited_only_with_the_time_stolen_while_it_was_awake(
    asleep_seconds, has_waited
):
    """A quarter as much is stolen as is worked. So a second of pure work lacks 0.2 s."""
    assert race.has_waited(1, asleep_seconds, 0.25) == has_waited


def test_a_row_that_crashes_costs_only_itself():
    rows("computes", "crashes", "computes")
    found = measure()
    assert methods(found) == {"computes0": "turns", "computes2": "turns"}
    assert found.failures == ["it ended without a result (exit status 7)"]


def test_rows_that_share_a_port_or_may_not_fit_are_measured_apart(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    rows("port", "port", env={"PORT": port}, steps=2)
    whys = [schedule_of(record)["why"] for record in measure().records]
    assert whys == [f"another row also uses port {port}"] * 2

    monkeypatch.setattr(race, "available_mib", lambda: 1)
    rows("computes", "computes", steps=2, results="small")
    assert "may not fit in memory" in schedule_of(measure().records[1])["why"]


def test_apart_takes_no_turns_and_leaves_the_spec_as_it_is():
    rows("computes", "computes", steps=2, schedule="apart")
    before = measure()
    assert [schedule_of(record) for record in before.records] == [{"method": "apart"}] * 2
    rows("computes", "computes", steps=2, schedule="turns", precision=0.02)
    assert measure().records == before.records


def test_a_missing_cell_joins_its_stored_race_through_a_yardstick():
    rows("computes", "computes")
    kept, lost = measure().records
    store = request().matrix.store
    before = store.path(kept.cell).read_bytes()
    store.path(lost.cell).unlink()
    again = measure().records[1]
    assert store.path(kept.cell).read_bytes() == before
    assert schedule_of(again)["yardstick"] == "computes0"
    assert speed_of(again).race == speed_of(kept).race
    assert speed_of(again).in_its_race == speed_of(again).measured * schedule_of(again)["scale"]


@pytest.mark.slow
@pytest.mark.heavy
def test_loaders_are_forked_take_turns_and_one_asked_for_alone_gets_a_yardstick(project):
    project.write(
        "slow.py",
        """
        import select
        import numpy as np

        def build(context):
            def load(path):
                select.select([], [], [], 0.02)
                return np.zeros((context.size, context.size, 3), np.uint8)

            return load
        """,
    )
    entries = {"twin": {"backend": "pillow_cpu"}, "slow": {"backend": "slow.py:build"}}
    rgb = {"implementations": ["pillow_cpu", "twin", "slow"], "recipes": "Transpose", "batch": 8}
    project.configure(rgb, implementations=entries)
    assert "slow: it was measured apart, in an unbroken window, as it waits" in project.snakemake()
    paths = [cell_path(name, "Transpose", batch=8) for name in rgb["implementations"]]
    first, twin, slow = map(project.record, paths)
    assert first["provenance"]["schedule"]["heat"] == twin["provenance"]["schedule"]["heat"]
    assert first["provenance"]["schedule"]["turn_seconds"] == 0.015
    assert slow["metrics"]["throughput"]["value"] <= 51
    assert first["metrics"]["peak_host_memory"]["value"] > 100  # with the pages that it shares

    before = project.cells()
    (project.root / paths[1]).unlink()
    project.snakemake(paths[1])
    assert project.record(paths[1])["provenance"]["schedule"]["yardstick"] == "pillow_cpu"
    assert {**project.cells(), paths[1]: before[paths[1]]} == before


@pytest.mark.slow
@pytest.mark.heavy
def test_a_users_loader_records_its_own_longer_turns(project):
    project.write(
        "busy.py",
        """
        import time
        import numpy as np

        def build(context):
            def load(path):
                end = time.thread_time() + 0.002
                while time.thread_time() < end:
                    pass
                return np.zeros((context.size, context.size, 3), np.uint8)

            return load
        """,
    )
    entries = {name: {"backend": "busy.py:build"} for name in ("one", "other")}
    rgb = {"implementations": [*entries], "recipes": "Rain", "batch": 32, "workers": 0}
    project.configure(rgb, implementations=entries)
    project.snakemake()
    schedule = project.record(cell_path("one", "Rain", batch=32))["provenance"]["schedule"]
    assert schedule["turn_seconds"] >= 64 * 0.002


@pytest.mark.slow
@pytest.mark.heavy
def test_precision_adds_seeds_until_the_intervals_are_narrow_enough(project):
    os.chdir(project.root)
    rows("computes", "computes", steps=2, precision=0.99)
    config = json.loads(Path("my.yaml").read_text())
    write("my.yaml", json.dumps({**config, "budget_seconds": 0}))
    assert "The intervals are unknown, where precision asks for ±99%" in project.snakemake()
    assert len(project.cells()) == 2

    write("my.yaml", json.dumps(config))
    assert "where precision asks" not in project.snakemake()
    before = project.cells()
    assert len(before) in (2 * look for look in (3, 5, 8, 12, 17, 26))
    project.snakemake()
    assert project.cells() == before

    write("bench.py", STEPS.replace("0.02", "0.03"))
    assert f"{len(before)} stored cell(s) cannot be used" in project.snakemake(ok=False)


@pytest.mark.slow
@pytest.mark.heavy
def test_a_ranking_adds_seeds_until_its_leader_is_decided_unless_they_are_listed(project):
    project.write(
        "bench.py",
        """
        import json, os, sys
        clock, now = sys.modules["cellbench.worker.clock"], [0.0]
        clock.wall_seconds = lambda: now[0]
        def build(context):
            cost = json.loads(os.environ["COSTS"])[context.seed % 3]
            return lambda: now.__setitem__(0, now[0] + cost)
        """,
    )
    costs = {"quick": [1, 1, 1], "near": [1.01, 0.99, 1.03], "slow": [1.4, 1.45, 1.35]}
    entries = {
        name: {"backend": "python", "env": {"COSTS": f"{own}"}} for name, own in costs.items()
    }
    custom = {"implementations": [*costs], "recipes": {"one": "bench.py:build"}}
    settings = {"families": ["custom"], "implementations": entries}

    def standings():
        table = pd.read_csv(project.results / "custom" / "ranking.csv")
        return dict(zip(table["implementation"], table["standing"], strict=True))

    project.configure(custom={**custom, "seeds": [1, 2]}, **settings)
    assert "are undecided" in project.snakemake()
    assert standings() == dict.fromkeys(costs, "undecided")
    assert len(project.cells()) == 3 * 2

    project.configure(custom=custom, **settings)
    assert "quick and near are tied" in project.snakemake()
    assert standings() == {"quick": "level", "near": "level", "slow": "slower"}
    assert len(project.cells()) == 3 * 5


@pytest.mark.slow
@pytest.mark.heavy
def test_kill_9_leaves_no_stopped_process_and_a_pause_enters_no_figure(project):
    def members():
        found = psutil.process_iter(["cwd", "status"])
        return [one for one in found if one.info["cwd"] == str(project.root) and one.pid != own]

    def is_racing():
        return any(one.info["status"] == psutil.STATUS_STOPPED for one in members())

    own = os.getpid()
    os.chdir(project.root)
    rows("computes", "computes", steps=60)
    with project.start_snakemake() as run:
        wait_for(is_racing)
        os.killpg(run.pid, signal.SIGKILL)
    wait_for(lambda: not members(), seconds=30)
    assert not project.cells()

    with project.start_snakemake() as run:
        wait_for(is_racing)
        time.sleep(0.5)
        os.killpg(run.pid, signal.SIGSTOP)
        time.sleep(1)
        done, resumed = Path("order").stat().st_size, datetime.now(UTC).isoformat()
        os.killpg(run.pid, signal.SIGCONT)
        assert "so it is measured again" in run.communicate(timeout=120)[0]
    records = list(map(project.record, project.cells()))
    # The window that the pause fell into was dropped whole.
    assert len(records) == 2 and all(one["provenance"]["time"] > resumed for one in records)
    assert Path("order").read_text()[done:].count(".") >= 2 * 60
