import math
import os
import random
import re

import pytest
import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.errors import BadInput
from cellbench.storage.cache import notes_of
from cellbench.suites.custom.commits import entries
from cellbench.suites.custom.commits.bisection import bisect
from cellbench.suites.custom.commits.overlay import overlay_of
from cellbench.suites.custom.commits.repository import Repository
from support import repository as users


def noisy(costs, seed=0, noise=0.01):
    draws = random.Random(seed)

    def compare(before, after, _seed):
        if costs[after] is None:
            return None
        return costs[after] / costs[before] * math.exp(draws.gauss(0, noise))

    return compare


@pytest.mark.parametrize("culprit", range(1, 32, 5))
def test_the_culprit_is_found_through_noise_of_half_its_size(culprit):
    costs = [1.0] * culprit + [1.08] * (32 - culprit)
    assert bisect(31, 1.08, noisy(costs, culprit, noise=0.035)).span == (culprit - 1, culprit)
    assert bisect(31, 1.08, noisy(costs, culprit)).culprit == culprit


def test_a_gain_is_found_as_a_loss_is():
    found = bisect(20, 0.8, noisy([1.0] * 13 + [0.8] * 8))
    assert found.culprit == 13 and found.ratio[0] == pytest.approx(0.8, rel=0.02)


def test_a_loss_that_is_spread_names_no_commit():
    assert bisect(10, 1.01**10, noisy([1.01**at for at in range(11)])).culprit is None


def test_a_commit_is_not_blamed_for_what_its_broken_parent_may_have_done():
    found = bisect(4, 1.1, noisy([1, 1, None, 1.1, 1.1]))
    assert (found.culprit, found.span, found.skipped) == (None, (1, 3), [2])


def test_a_commit_is_copied_with_its_own_submodule_and_its_ignored_exports(tmp_path):
    inner, outer = users.Repository(tmp_path / "inner"), users.Repository(tmp_path / "my outer")
    inner.commit({"value": "old"})
    outer.git("submodule", "-q", "add", str(inner.root), "vendor")
    old = outer.commit({".gitattributes": "bench.py export-ignore\n", "bench.py": "kept"})
    outer.write({"vendor/value": "edited"})
    before, repository = outer.fingerprint(), Repository.around(outer.root)
    for ref, value in ((old, "old"), (".", "edited")):
        repository.export(repository.snapshot(ref, []), tmp_path / value, entries.Earlier().lend)
        assert (tmp_path / value / "vendor/value").read_text() == value
        assert (tmp_path / value / "bench.py").read_text() == "kept"
    assert repository.is_dirty([]) and outer.fingerprint() == before


def test_a_shallow_clone_is_told_to_fetch(tmp_path):
    whole = users.Repository(tmp_path / "whole")
    whole.commit({})
    whole.commit({})
    whole.git("clone", "-q", "--depth=1", whole.root.as_uri(), str(tmp_path / "shallow"))
    with pytest.raises(BadInput, match="git fetch --unshallow"):
        Repository.around(tmp_path / "shallow").resolve("HEAD~1")


def test_only_the_benchmarks_files_are_laid_over_a_commit():
    files = [
        "conftest.py",
        "lib/core.py",
        "lib/test_a.py",
        "lib/tests/data.csv",
        "lib/tests/test_b.py",
        "other/conftest.py",
    ]
    assert overlay_of(files, ["lib/test_a.py", "lib/tests/test_b.py"], {".": "lib"}) == [
        files[0],
        *files[2:5],
    ]


@pytest.mark.parametrize("name", ["perf", "testing", "benchmarks"])
def test_a_packages_own_code_beside_a_benchmark_stays_each_commits(name):
    files = ["lib/__init__.py", f"lib/{name}/counters.py", f"lib/{name}/test_counters.py"]
    assert overlay_of(files, files[2:], {".": "lib"}) == files[2:]


def test_a_submodule_that_is_not_checked_out_is_left_out_and_no_link_leads_to_the_users(tmp_path):
    inner, outer = users.Repository(tmp_path / "inner"), users.Repository(tmp_path / "outer")
    inner.commit({"value": ""})
    outer.git("submodule", "-q", "add", str(inner.root), "vendor")
    (outer.root / "link").symlink_to(outer.root / "code")
    old = outer.commit({"code": "old"})
    outer.git("submodule", "-q", "deinit", "vendor")
    outer.write({"code": "new"})
    repository = Repository.around(outer.root)
    repository.export(repository.snapshot(old, []), tmp_path / "old", entries.Earlier().lend)
    assert (tmp_path / "old/link").read_text() == "old"
    assert not (tmp_path / "old/vendor/value").exists()


def test_the_least_recently_used_builds_go_but_not_those_in_use(tmp_path):
    def make(folder):
        return {"bytes": (folder / "wheel").write_bytes(bytes(100))}

    folders = [entries.ensure(tmp_path, "build", key, make)[0] for key in range(4)]
    for age, folder in enumerate(folders[:3]):
        for path in (folder, notes_of(folder)):
            os.utime(path, (age, age))
    assert entries.ensure(tmp_path, "build", 0, None) == (folders[0], {"bytes": 100})
    entries.evict(tmp_path, 300)
    assert [folder.exists() for folder in folders] == [True, False, True, True]
    entries.evict(tmp_path, 101)
    assert [folder.exists() for folder in folders] == [True, False, False, True]


def test_the_github_example_compares_a_merge_with_its_first_parent(tmp_path):
    own = users.Repository(tmp_path / "own")
    own.commit({"first": ""})
    own.git("branch", "change")
    base = own.commit({"by others": ""})
    own.git("checkout", "-q", "change")
    own.commit({"by the pull request": ""})
    own.git("checkout", "-q", "main")
    own.git("merge", "--no-gpg-sign", "change")
    workflow = yaml.safe_load((WORKFLOW_ROOT / "examples/github/pull-request.yml").read_text())
    steps = workflow["jobs"]["compare"]["steps"]
    assert steps[0]["with"]["fetch-depth"] == 0  # all of the history, as in this clone
    own.git("clone", "-q", own.root.as_uri(), "../clone")
    assert Repository.around(tmp_path / "clone").resolve(steps[3]["run"].split()[2]) == base


@pytest.mark.parametrize("file", sorted((WORKFLOW_ROOT / "examples/github").glob("*.yml")))
def test_no_github_example_needs_what_a_fork_lacks(file):
    assert not re.search(r"\b(vars|secrets)\.", file.read_text())
