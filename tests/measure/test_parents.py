"""A row's imports are done once for each seed, and no cell sees what another did."""

from contextlib import chdir
from pathlib import Path

import pytest

from support.jobs import configure, configure_pair, measure, stale, write
from support.repository import Repository

# Appending to a file is no reason to refuse a fork.
NOTE = """
import os, sys
def note(name, text):
    with open({folder!r} + "/" + name, "a") as file:
        print(text, file=file)
note("imports", os.getpid())
"""
FUNCTIONS = """
built = []
def one(context):
    built.append(context.recipe.name)
    note("builds", len(built))
    return lambda: None
"""


def lines(name):
    return Path(name).read_text().splitlines()


def functions(head="", **settings):
    write("bench.py", NOTE.format(folder=str(Path.cwd())) + head + FUNCTIONS)
    configure({"recipes": dict.fromkeys("abc", "bench.py:one"), **settings})
    found = measure()
    assert not found.failures
    return found


def test_each_seed_imports_once_and_each_cell_starts_from_there():
    functions("import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))", seeds=[1, 2])
    assert len(set(lines("imports"))) == len(lines("imports")) == 2
    assert lines("builds") == ["1"] * 6


@pytest.mark.parametrize(
    "head",
    [
        "import _thread, time; _thread.start_new_thread(time.sleep, (99,))",
        "import time; os.fork() or time.sleep(99)",
        "held = open(__file__); assert held.read(1)",
        "open('made', 'w').close()",
        "import mmap; shared = mmap.mmap(-1, 8)",
    ],
)
def test_imports_that_forks_would_share_give_each_cell_a_fresh_process(head):
    functions(head)
    assert len(lines("imports")) == 1 + 3


def test_no_cell_finds_what_another_left_in_a_temporary_folder_of_the_imports():
    write(
        "bench.py",
        """
        import os, tempfile
        folder = tempfile.TemporaryDirectory()
        def build(context):
            assert not os.listdir(folder.name)
            tempfile.mkstemp(dir=folder.name)
            return lambda: None
        """,
    )
    configure({"recipes": dict.fromkeys("abc", "bench.py:build")})
    assert len(measure().records) == 3


def test_a_suite_that_needs_a_thread_of_its_imports_is_not_taken_for_a_slow_one():
    write(
        "bench_it.py",
        """
        from concurrent.futures import ThreadPoolExecutor
        (pool := ThreadPoolExecutor(1)).submit(int).result()
        def time_it(): pool.submit(int).result()
        """,
    )
    configure({"recipes": {}, "suites": "bench_it.py"})
    assert measure().record.cell.recipe == "bench_it.time_it"


def test_a_cell_has_the_inputs_of_its_parent_and_none_of_an_earlier_fork():
    for name in ("shared", "a", "b"):
        write(name, "old")
    write(
        "bench.py",
        """
        from pathlib import Path
        Path("shared").read_text()
        def build(context):
            Path(context.recipe.name).read_text()
            return lambda: None
        """,
    )
    configure({"recipes": dict.fromkeys("ab", "bench.py:build")})
    measure()
    write("a", "new")
    assert stale() == ["stale: it read a, which has changed"]
    write("shared", "new")
    assert len(stale()) == 2


def test_the_exit_handlers_of_the_imports_run_once_and_last():
    functions("import atexit; atexit.register(note, 'builds', 'end')")
    assert lines("builds") == ["1", "1", "1", "end"]


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("file", "benchmark"),
    [
        ("test_{}.py", "def test_{}(benchmark): benchmark(int)\n"),
        ("bench_{}.py", "def time_{}(_): pass\n"),
    ],
)
def test_a_commits_suite_is_collected_once_for_each_side_and_seed(tmp_path, file, benchmark):
    cache = "def setup_cache(): note('caches', 1); return os.environ and 1\n"
    text = NOTE.format(folder=str(tmp_path)) + cache + "".join(map(benchmark.format, "abc"))
    repository = Repository(tmp_path / "own")
    repository.commit({f"benchmarks/{file.format(name)}": text for name in "xy"})
    with chdir(repository.root):
        custom = {"recipes": {}, "suites": "benchmarks", "seeds": [1, 2]}
        configure_pair({"git": "main"}, {"git": "."}, custom)
        assert len(measure().records) == 2 * 6
    # Of two files, by each side: in its listing, its trial and two seeds.
    assert len(lines("imports")) == 2 * 2 * 4
    assert file.startswith("test") or len(lines("caches")) == 2 * 2


def test_every_process_lays_out_its_objects_in_its_own_way():
    functions(
        "note('places', [id(bytes(size)) % 4096 for size in range(64, 400, 16)])",
        seeds=[1, 2, 3],
    )
    places = [line.split() for line in lines("places")]
    assert sum(len({*own}) > 1 for own in zip(*places, strict=True)) > len(places[0]) / 2
