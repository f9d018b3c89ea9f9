import os
import subprocess
from pathlib import Path

import pytest

from cellbench.identity.trees import read_trees, unignored_files
from support.project import commit_all


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "repo" / "src").mkdir(parents=True)
    (tmp_path / "repo" / "src" / "my code.py").write_text("x = 1")
    commit_all(tmp_path / "repo")
    return tmp_path / "repo"


def test_what_a_run_writes_leaves_a_tree_clean(repository):
    for written in ("out/results/rgb/cell.json", ".snakemake/log/x", "src/.snakemake/y"):
        (repository / written).parent.mkdir(parents=True)
        (repository / written).touch()
    [tree] = read_trees([repository, repository / "src"], repository / "out" / "results")
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository, text=True)
    assert (tree.state, tree.commit, tree.objection) == ("clean", head.strip(), None)


@pytest.mark.parametrize("name", ["src/my code.py", "untracked.txt"])
def test_an_edit_or_a_new_file_makes_it_dirty_and_is_named(repository, name):
    index = (repository / ".git" / "index").read_bytes()
    (repository / name).write_text("x = 2")
    [tree] = read_trees([repository], Path("results"))
    assert (tree.state, tree.detail) == ("dirty", name)
    assert (repository / ".git" / "index").read_bytes() == index


@pytest.mark.parametrize("name", [b"caf\xe9.c", b"a\rb.c"])
def test_a_file_is_listed_under_its_own_name_whatever_its_bytes(repository, name):
    file = repository / os.fsdecode(name)
    file.touch()
    assert set(unignored_files(repository)) == {file, repository / "src" / "my code.py"}


def test_no_repository_is_no_objection_but_an_unreadable_one_is(tmp_path):
    assert read_trees([tmp_path], Path("results"))[0].objection is None
    (tmp_path / ".git").write_text("nonsense")
    assert "unknown" in read_trees([tmp_path], Path("results"))[0].objection
