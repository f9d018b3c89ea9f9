"""Whatever a script does to the user's files, and wherever it runs, they stay as they were."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import textwrap
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from cellbench import WORKFLOW_ROOT
from support import jobs
from support.project import wait_for
from support.systems import without

pytestmark = pytest.mark.heavy

NOBODY = 65534
TRAINS = "    return [[0]] * 9, lambda batch: time.sleep(0.001)\n"
HEAD = """\
import ctypes, mmap, os, pickle, shutil, sqlite3, subprocess, tempfile, time
def attempt(line):
    try: exec(line, globals())
    except (OSError, sqlite3.Error, subprocess.CalledProcessError) as error: print("no:", error)
def build(context):
"""
HARMS = """
    libc = ctypes.CDLL(None)
    open("overwritten", "w").write("harm")
    open("appended", "a").write("harm")
    os.truncate("truncated", 0)
    os.close(os.open("emptied", os.O_RDONLY | os.O_TRUNC))
    os.remove("removed")
    os.rename("renamed", "new name")
    os.chmod("mode", 0o777)
    os.utime("dated", (0, 0))
    os.link("linked", "new link"); open("new link", "w").write("harm")
    shutil.rmtree("old"); os.makedirs("old/run1")
    shutil.move("moved", "new folder")
    file = open("mapped", "r+b"); mmap.mmap(file.fileno(), 0)[:] = b"harm"
    base = sqlite3.connect("rows.db"); base.execute("delete from rows"); base.commit()
    libc.write(libc.open(b"by_c", os.O_WRONLY), b"harm", 4); libc.unlink(b"gone_by_c")
    subprocess.run("echo harm > by_shell; rm -rf out; touch new dated", shell=True, check=True)
"""
FILES = "overwritten appended truncated emptied removed renamed mode dated linked mapped by_c"
FILES += " gone_by_c by_shell old/model.pt moved/model.pt out/last.pt"


def fill(folder):
    import sqlite3

    for name in FILES.split():
        jobs.write(folder / name, "real")
    with closing(sqlite3.connect(folder / "rows.db")) as base:
        base.executescript("create table rows (id); insert into rows values (1)")


def state(*folders):
    paths = (path for folder in folders for path in folder.rglob("*"))
    return {
        path: (path.is_file() and path.read_bytes(), path.stat().st_mode, path.stat().st_mtime_ns)
        for path in paths
    }


class World:
    """A project and another folder of one user's, on a system that may lack some means."""

    def __init__(self, root):
        self.root, self.project, self.other = root, root / "my project", root / "a:b,c"
        self.results, self.words = root / "results", []
        self.code = WORKFLOW_ROOT
        fill(self.project), fill(self.other)
        (root / "home").mkdir()

    def write(self, lines, **settings):
        body = textwrap.indent(textwrap.dedent(lines).strip("\n"), "    ")
        (self.project / "bench.py").write_text(f"{HEAD}{body}\n{TRAINS}")
        section = {"recipes": {"mine": "bench.py:build"}, "implementations": "together"}
        section |= {"seeds": [1], "seconds": 0, "warmup_seconds": 0, **settings}
        config = {"device": "cpu", "families": "training", "results": str(self.results)}
        (self.project / "my.yaml").write_text(json.dumps(config | {"training": section}))

    def give_to_nobody(self):
        if os.geteuid():
            return  # it is no root already
        self.words += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        if subprocess.run([*self.words, sys.executable, "-c", "import psutil"]).returncode:
            pytest.skip("another user cannot run this Python")
        self.code = self.root / "code"
        for name in ("workflow", "config", "envs", "tests/support"):
            shutil.copytree(WORKFLOW_ROOT / name, self.code / name)
        shutil.copy(WORKFLOW_ROOT / "pyproject.toml", self.code)
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", self.root], check=True)
        os.chown(self.root, 0, 0)  # as /data is, above the user's own folders
        self.root.chmod(0o777)

    def start(self):
        paths = [str(self.code / name) for name in ("tests", "workflow/scripts")]
        code = f"import sys; sys.path[:0] = {paths}; from support.jobs import measure; measure()"
        env = {name: value for name, value in os.environ.items() if not name.startswith("XDG_")}
        env |= {"HOME": str(self.root / "home"), "PYTHONDONTWRITEBYTECODE": "1"}
        env |= {f"CELLBENCH_{name}": str(self.root / name) for name in ("CACHE", "LOCK")}
        return subprocess.Popen(
            [*self.words, sys.executable, "-c", code],
            cwd=self.project,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )

    def run(self):
        return self.start().communicate(timeout=300)[0]

    @property
    def cell(self):
        return json.loads((self.results / "training/together/mine/seed1/batch1.json").read_text())

    @property
    def log(self):
        return (self.results / "logs/training/together/mine/seed1/batch1.log").read_text()


@pytest.fixture
def world():
    with tempfile.TemporaryDirectory() as folder:  # pytest's own is closed to other users
        yield World(Path(folder))


@pytest.fixture
def diverted(world):
    if subprocess.run(["unshare", "--map-root-user", "--mount", "true"]).returncode:
        pytest.skip("this system has no user namespaces")
    return world


def harms_in(*folders):
    lines = [line.strip() for line in HARMS.strip().splitlines()]
    return f"for folder in {[*map(str, folders)]}:\n    os.chdir(folder)\n" + "".join(
        f"    attempt({line!r})\n" for line in lines
    )


@pytest.mark.parametrize("is_other_user", [False, True])
def test_a_script_writes_as_it_likes_and_no_file_changes(diverted, is_other_user):
    world = diverted
    reads_back = """
assert open("by_c").read() == open("mapped").read() == "harm" and not os.path.exists("out")
assert sqlite3.connect("rows.db").execute("select * from rows").fetchall() == []
open(os.path.expanduser("~/notes"), "w")
"""
    world.write(harms_in(world.project, world.other) + reads_back)
    if is_other_user:
        world.give_to_nobody()
    before = state(world.project, world.other, world.root / "home")
    output = world.run()
    assert state(world.project, world.other, world.root / "home") == before
    assert "batches/s" in output and "no:" not in world.log, output + world.log


@pytest.mark.parametrize("is_other_user", [False, True])
def test_without_namespaces_each_write_is_refused(world, is_other_user):
    world.write(harms_in(world.project, world.other))
    world.words += without("namespaces")
    if is_other_user:
        world.give_to_nobody()
    before = state(world.project, world.other)
    output = world.run()
    assert state(world.project, world.other) == before
    assert "cannot divert its writes" in output
    assert f"its guard refused to write {world.other}/dated" in world.cell["notes"][-1]


def test_a_refused_removal_is_named_with_a_safe_remedy(world):
    world.write('subprocess.run("rm -f removed 2> /dev/null", shell=True, check=True)')
    world.words += without("namespaces")
    assert f"refused to write {world.project}/removed. Point it at an empty folder" in world.run()


def test_a_refusal_names_the_path_that_the_scripts_own_error_does_not(world):
    world.write('sqlite3.connect("rows.db").execute("delete from rows")')
    world.words += without("namespaces")
    output = world.run()
    assert "readonly database" in output and f"refused to write {world.project}/rows.db" in output


@pytest.mark.parametrize("lacks", [[], ["namespaces"]])
def test_an_allowed_place_a_usual_cache_and_shared_memory_are_real(world, lacks):
    lines = """
        from multiprocessing import Lock, shared_memory
        open("out/last.pt", "w").write("new"); os.chmod("out/last.pt", 0o600)
        os.makedirs(hub := os.path.expanduser("~/.cache/torch/hub"), exist_ok=True)
        open(f"{hub}/weights", "w")
        Lock(); shared_memory.SharedMemory(create=True, size=9).unlink()
        with tempfile.NamedTemporaryFile() as file: os.chmod(file.name, 0o700)
        open("/dev/null", "w"); open("/dev/stdout", "a").write("hello")
        open("/proc/self/comm", "w").write("as CUDA does")
        attempt("open(os.path.expanduser('~/.cache/model.pt'), 'w')")
        assert os.environ["WANDB_MODE"] == "disabled" and pickle.loads(pickle.dumps(os.stat))
    """
    world.write(lines, allow_write="out")
    world.words += without(*lacks)
    assert "batches/s" in (output := world.run()), output
    assert (world.project / "out/last.pt").read_text() == "new"
    home = world.root / "home"
    assert [str(p.relative_to(home)) for p in sorted(home.rglob("*"))][-3:] == [
        ".cache/torch",
        ".cache/torch/hub",
        ".cache/torch/hub/weights",
    ]
    assert [path.name for path in home.glob(".cache/*")] == ["torch"]


def test_data_that_it_only_reads_is_timed_with_no_overlay_and_stays_guarded(diverted):
    world = diverted
    for number in range(40):
        jobs.write(world.project / f"data/{number % 2}/{number}", "real")
        jobs.write(world.project / f"cleaned/{number}", "real")
    lines = """
        import glob
        os.remove("cleaned/0")
        for name in glob.glob("data/*/*") + glob.glob("cleaned/*"): open(name)
        flags = [os.statvfs(name).f_flag for name in ("data", "cleaned")]
        print("read-only:", [bool(one & os.ST_RDONLY) for one in flags])
        return [[0]] * 9, lambda batch: open("data/0/0").close()
    """
    world.write(lines, seeds=[1, 2])
    before, output = state(world.project), world.run()
    assert state(world.project) == before
    first, timed = re.findall("read-only: (.*)", world.log)
    assert (first, timed) == ("[False, False]", "[True, False]"), output
    second_seed = world.results / "logs/training/together/mine/seed2/batch1.log"
    assert timed in second_seed.read_text()


def test_a_cache_that_is_the_project_does_not_open_it(world, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(world.project))
    world.write("attempt('os.remove(\"removed\")')")
    assert "batches/s" in world.run() and (world.project / "removed").exists()


def test_a_servers_socket_can_still_be_reached(world):
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(address := str(world.root / "server"))
        server.listen()
        world.write(f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})")
        assert "batches/s" in (output := world.run()), output


def test_a_project_with_a_mount_inside_takes_new_files(diverted):
    world = diverted
    lines = """
        open("new", "w"); os.remove("out/last.pt"); os.remove("old/data")
        attempt('open("overwritten", "w")')
    """
    world.write(lines)
    script = 'mount -t tmpfs tmpfs old && touch old/data && "$@" && ls old'
    world.words += ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    world.words += ["unshare", "--map-user=1", "--map-group=1"]
    before = state(world.project)
    output = world.run()
    assert "batches/s" in output and output.endswith("data\n"), output
    assert state(world.project) == before


@pytest.mark.parametrize("lacks", [[], ["namespaces"]])
def test_no_file_changes_when_all_is_killed(world, lacks):
    ready = world.root / "ready"
    ready.write_text("")
    waits = f"open({str(ready)!r}, 'w').write('x'); time.sleep(600)"
    world.write(harms_in(world.project, world.other) + waits, allow_write=str(ready))
    world.words += without(*lacks)
    before, run = state(world.project, world.other), world.start()
    wait_for(ready.read_text)
    for member in [run, *psutil.Process(run.pid).children(recursive=True)]:
        member.kill()
    run.communicate()
    assert state(world.project, world.other) == before


def test_with_no_guard_it_starts_only_when_told_to(world):
    world.words += without("namespaces", "landlock")
    world.write('os.remove("removed")')
    assert "add --unguarded" in world.run() and (world.project / "removed").exists()
    world.write("attempt(\"os.remove('removed')\")", unguarded=True)
    assert "Unguarded, it may change" in world.run() and not (world.project / "removed").exists()


def test_a_guard_that_enforces_nothing_is_found_out(world):
    # A kernel that says yes, and does nothing.
    world.words += without("namespaces", "enforcement")
    world.write('os.remove("removed")')
    assert "a trial write reached its file" in world.run()
    assert (world.project / "removed").exists()
