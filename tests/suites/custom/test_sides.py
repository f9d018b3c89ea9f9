"""What the cache keeps of a commit, with real git and uv."""

import os
import shutil
from pathlib import Path

import pytest

from cellbench.core.errors import BadInput, CellbenchError
from cellbench.suites.custom.commits import entries
from cellbench.suites.custom.commits.builder import Builder
from cellbench.suites.custom.commits.uv import BuildFailed
from support.commits import FILES, sides, start, wheel
from support.disks import damage, others_can_read, small_disk
from support.repository import PROJECT, Repository

pytestmark = pytest.mark.heavy


@pytest.fixture
def repository(tmp_path):
    own = Repository(tmp_path / "own")
    own.commit(FILES)
    return own


def trees(repository):
    return [Path(side.root) for side in sides(repository)]


def installed(side, name):
    return next(Path(side.python).parents[1].glob(f"lib/*/site-packages/{name}"))


def wheel_with(size_bytes):
    """A requirement for a library that holds a binary and a table."""
    path = wheel("table", files=dict.fromkeys(("table.so", "table.db"), b"x" * size_bytes))
    return [f"table @ {path.as_uri()}"]


@pytest.fixture(autouse=True)
def own_cache_of_uv(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))


def test_another_user_cannot_read_the_copy_of_a_private_folder(repository):
    repository.commit({"private/key": "made up"})
    (repository.root / "private").chmod(0o700)
    assert others_can_read(repository.root / "mylib.py")
    assert not any(others_can_read(tree / "private/key") for tree in trees(repository))


def test_a_missing_module_comes_back(repository):
    (trees(repository)[0] / "mylib.py").unlink()
    assert (trees(repository)[0] / "mylib.py").read_text() == FILES["mylib.py"]


def test_a_damaged_wheel_and_environment_are_rebuilt_and_uv_keeps_none_of_the_code(repository):
    repository.commit({"pyproject.toml": PROJECT})
    damage(module := installed(sides(repository)[0], "mylib.py"))
    for built in Path("cache").rglob("mylib*.whl"):
        built.write_bytes(bytes(built.stat().st_size))
    start(repository)
    assert module.read_text() == FILES["mylib.py"] and not [*Path("uv").rglob("mylib.py")]


def test_only_a_librarys_binaries_are_shared_and_damage_to_one_does_not_last(repository):
    repository.commit({"pyproject.toml": PROJECT})
    needs = wheel_with(9)
    old, new = (installed(side, "table.so") for side in sides(repository, requirements=needs))
    assert old.samefile(new) and old.with_suffix(".db").stat().st_nlink == 1
    damage(old)
    start(repository, requirements=needs)
    copies = [old, new, *Path("uv").rglob("table.so")]
    assert [file.read_bytes() for file in copies] == [b"x" * 9] * 3


def test_unchanged_files_are_shared_after_an_edit_but_not_with_the_user_or_the_other_side(
    repository,
):
    repository.write({"data/large": "untracked", "benchmarks/table": "of both sides"})
    first = trees(repository)
    repository.write({"mylib.py": "VALUE = 2\n", "benchmarks/bench.py": "def time_other(): ...\n"})
    second = trees(repository)
    assert first[1] != second[1] and (first[1] / "data/large").samefile(second[1] / "data/large")
    assert first[0] != second[0]
    assert (first[0] / "benchmarks/table").samefile(second[0] / "benchmarks/table")
    assert not (second[0] / "benchmarks/table").samefile(second[1] / "benchmarks/table")
    assert (repository.root / "data/large").stat().st_nlink == 1
    assert [(tree / "mylib.py").read_text()[-2] for tree in (first[1], second[1])] == ["1", "2"]


def test_what_a_benchmark_wrote_reaches_no_later_run(repository):
    repository.write({"data": "mine"})
    tree = trees(repository)[1]
    for edit in ({}, {"mylib.py": "VALUE = 2\n"}):
        damage(tree / "data")
        (tree / "answer").write_text("kept from the last call")
        repository.write(edit)
        tree = trees(repository)[1]
        assert (tree / "data").read_text() == "mine" and not (tree / "answer").exists()


def test_an_edit_during_the_build_is_not_kept_under_the_name_of_the_code_before(
    repository, monkeypatch
):
    resolve = Builder.resolve
    with monkeypatch.context() as patcher:
        edit = {"mylib.py": "VALUE = 2\n"}
        patcher.setattr(
            Builder, "resolve", lambda *given: repository.write(edit) or resolve(*given)
        )
        with pytest.raises(BadInput, match=r"mylib\.py changed while it was copied"):
            start(repository)
    repository.write(FILES)
    assert (trees(repository)[1] / "mylib.py").read_text() == FILES["mylib.py"]


def test_a_skip_and_a_time_out_last_for_one_run(repository, monkeypatch):
    code = """
        import os, time
        def time_quick(): ...
        def time_cold():
            time.sleep(0 if os.getenv("HAS_DATA") else 600)
        class Suite:
            def setup(self):
                if not os.getenv("HAS_DATA"):
                    raise NotImplementedError
            def time_skipped(self): ...
    """
    repository.commit({"benchmarks/bench.py": code})

    def left_out():
        family = start(repository, longest_step_seconds=0.1)
        return [name for name in family.recipes if family.why_unsupported("old", name)]

    assert left_out() == ["bench.time_cold", "bench.Suite.time_skipped"]
    monkeypatch.setenv("HAS_DATA", "1")
    assert left_out() == []


@pytest.mark.parametrize("filler", ["git", "copy", "uv", "submodule"])
def test_a_full_disk_is_no_fault_of_the_commit(repository, filler):
    large, needs = {"large": "x" * 5 * 2**20}, wheel_with(5 * 2**20) if filler == "uv" else []
    if filler == "submodule":
        (inner := Repository(Path("inner").absolute())).commit(large)
        repository.git("submodule", "-q", "add", str(inner.root), "vendor")
    repository.commit(large if filler == "git" else {})
    repository.write(large if filler == "copy" else {})
    with small_disk("cache", 4), pytest.raises(CellbenchError, match="the disk is full") as raised:
        start(repository, requirements=needs)
    assert not isinstance(raised.value, BuildFailed)  # for which bisect skips a commit


def test_nothing_is_deleted_or_written_through_a_commits_link(repository):
    Path("outside").mkdir()
    for name in ("bench.py", "mylib.py"):
        Path("outside", name).write_text("the user's")
    shutil.rmtree(repository.root / "benchmarks")
    for name in ("benchmarks", "lib"):
        (repository.root / name).symlink_to(Path("outside").absolute())
    repository.commit({"pyproject.toml": PROJECT})
    (repository.root / "benchmarks").unlink()
    repository.write(FILES)
    start(repository)
    assert [file.read_text() for file in Path("outside").glob("*.py")] == ["the user's"] * 2


def test_a_cache_in_the_repositorys_top_is_no_part_of_a_side(repository, monkeypatch):
    monkeypatch.setenv("CELLBENCH_CACHE", ".")
    assert trees(repository) == trees(repository)


def test_the_users_own_folders_are_never_evicted():
    Path("commits/my-notes").mkdir(parents=True)
    os.utime("commits/my-notes", (1, 1))
    entries.evict(Path("commits"), 0)
    assert Path("commits/my-notes").exists()


def test_a_package_that_is_named_like_a_folder_of_benchmarks_keeps_each_sides_code(repository):
    files = {"perfect/__init__.py": "OLD = 1\n", "perfect/tests/bench.py": "def time_it(): ...\n"}
    repository.commit({**files, "pyproject.toml": PROJECT.replace("mylib", "perfect")})
    repository.write({"perfect/__init__.py": "NEW = 1\n"})
    old, _ = sides(repository, suites="perfect/tests")
    homes = (Path(old.root), Path(old.python).parents[1])
    copies = [file for home in homes for file in home.rglob("perfect/__init__.py")]
    assert {file.read_text() for file in copies} == {"OLD = 1\n"} and old.packages == ["perfect"]
