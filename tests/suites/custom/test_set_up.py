"""uv sets each side up as the project's own files say."""

import hashlib
import json
import platform
import subprocess
import textwrap
from pathlib import Path

import pytest

from cellbench.core.errors import BadInput
from cellbench.suites.custom.commits.uv import cause_in
from support.commits import FILES, outcomes, prints, sides, wheel
from support.project import BIN
from support.repository import PROJECT, Repository

pytestmark = pytest.mark.heavy


def project(name="mylib", fields="", tables=""):
    text = textwrap.dedent(PROJECT).replace("mylib", name)
    return text.replace('version = "1"', f'version = "1"\n{fields}') + tables


@pytest.fixture
def repository(tmp_path, monkeypatch):
    for name in ("pinned", "based", "tested", "linted"):
        wheel(f"cb_{name}", 1), wheel(f"cb_{name}", 2)
    monkeypatch.setenv("UV_FIND_LINKS", str(Path("wheels").absolute()))
    own = Repository(tmp_path / "own")
    own.write(FILES)
    return own


def libraries(repository, **custom):
    return [side.dependencies for side in sides(repository, **custom)]


def test_each_side_has_its_own_member_of_a_workspace_and_not_the_indexs(repository):
    workspace = '[tool.uv.workspace]\nmembers = ["parts/*"]\n'
    workspace += "[tool.uv.sources]\ncb-pinned = {workspace = true}\n"
    member = {"parts/p/pyproject.toml": project("cb_pinned"), "parts/p/cb_pinned.py": "VERSION = 7"}
    root = project(fields='dependencies = ["cb-pinned"]', tables=workspace)
    repository.commit({"pyproject.toml": root, **member})
    repository.write({"parts/p/cb_pinned.py": "VERSION = 8"})
    code = "import cb_pinned; print(cb_pinned.VERSION)"
    assert [prints(side, code) for side in sides(repository)] == ["7", "8"]


def test_a_folder_of_the_repository_that_is_named_by_its_whole_path_is_each_sides_own(repository):
    part = {"part/pyproject.toml": project("cb_pinned"), "part/cb_pinned.py": "VERSION = 7"}
    repository.commit({"requirements.txt": f"-e {repository.root}/part", **part})
    repository.write({"part/cb_pinned.py": "VERSION = 8"})
    code = "import cb_pinned; print(cb_pinned.VERSION)"
    assert [prints(side, code) for side in sides(repository)] == ["7", "8"]


def test_each_side_keeps_to_its_own_lock(repository):
    def lock(version):
        words = [BIN / "uv", "lock", "-q", f"--upgrade-package=cb-pinned=={version}"]
        subprocess.run(words, cwd=repository.root, check=True)

    repository.write({"pyproject.toml": project(fields='dependencies = ["cb-pinned"]')})
    lock(1)
    repository.commit({})
    assert libraries(repository) == [{"cb-pinned": "1"}] * 2
    lock(2)
    assert libraries(repository) == [{"cb-pinned": "1"}, {"cb-pinned": "2"}]


def test_poetrys_lock_and_groups_count_too(repository):
    lock = '[[package]]\nname = "cb_pinned"\nversion = "{}"\n'
    group = '[tool.poetry.group.test.dependencies]\ncb-pinned = "*"\nown = {path = "own"}'
    repository.commit({"pyproject.toml": project(tables=group), "poetry.lock": lock.format(1)})
    repository.write({"poetry.lock": lock.format(2)})
    assert libraries(repository) == [{"cb-pinned": "1"}, {"cb-pinned": "2"}]


def test_without_a_lock_the_sides_share_versions_and_only_the_benchmarks_needs(repository):
    repository.commit({"pyproject.toml": project(fields='dependencies = ["cb-pinned"]')})
    needs = 'dependencies = ["cb-pinned<2", "cb-based"]'
    groups = '[dependency-groups]\ntest = ["cb-tested"]\nlint = ["cb-linted"]\n'
    repository.write({"pyproject.toml": project(fields=needs, tables=groups)})
    both = {"cb-pinned": "1", "cb-tested": "2"}
    assert libraries(repository) == [both, {**both, "cb-based": "2"}]
    assert libraries(repository, groups="lint")[0] == {"cb-pinned": "1", "cb-linted": "2"}
    with pytest.raises(BadInput, match=r"no group, extra or .* named tset\. Did you mean test"):
        sides(repository, groups="tset")


def test_requirements_files_count_with_their_includes_and_hashes(repository):
    mark = hashlib.sha256(wheel("cb_pinned", 1).read_bytes()).hexdigest()
    repository.commit(
        {
            "requirements.txt": f"\ufeff-r base.txt\r\ncb-pinned==1 \\\n  --hash=sha256:{mark}\n",
            "base.txt": "cb-based<2  # why\n",
            "requirements/test.txt": "cb-tested",
            "requirements/lint.txt": "cb-linted",
        }
    )
    assert libraries(repository)[0] == {"cb-based": "1", "cb-pinned": "1", "cb-tested": "2"}


def test_asvs_config_gives_the_suites_folder_and_libraries_but_no_name_of_condas(repository):
    matrix = {"req": {"pip+cb-pinned": ["1", "2"], "cb-linted": [], "pip+cb-based": None}}
    matrix["env_nobuild"] = {"SIZE": ["3"]}
    config = {"benchmark_dir": "suite", "environment_type": "conda", "matrix": matrix}
    code = "import os\nfrom .base import Base\nclass Sub(Base):\n    params = [os.environ['SIZE']]"
    repository.commit(
        {
            "speed/asv.conf.json": f"// As asv writes it\n{json.dumps(config)}",
            "speed/suite/__init__.py": "",
            "speed/suite/base.py": "class Base:\n    def time_it(self, *_): ...",
            "speed/suite/sub.py": code,
        }
    )
    assert libraries(repository, suites="speed")[0] == {"cb-pinned": "1"}
    assert "sub.Sub.time_it('3')" in outcomes(repository, suites="speed")


@pytest.mark.slow
@pytest.mark.parametrize("is_shallow", [False, True])
def test_a_build_finds_its_version_and_its_data_through_git(repository, is_shallow):
    settings = """
        [project]
        name = "mylib"
        dynamic = ["version"]
        [build-system]
        requires = ["setuptools", "setuptools-scm"]
        build-backend = "setuptools.build_meta"
        [tool.setuptools_scm]
    """
    repository.commit({})
    files = {"src/mylib/__init__.py": "", "src/mylib/old.json": ""}
    repository.commit({"pyproject.toml": settings, **files})
    repository.git("tag", "-am", "A release", "v3.4")
    if is_shallow:
        repository.git("clone", "-q", "--depth=1", repository.root.as_uri(), "../shallow")
        repository = Repository(repository.root.with_name("shallow"))
    repository.write({"src/mylib/new.json": ""})
    code = "import importlib.metadata as m; "
    code += "print(m.version('mylib'), *sorted(f.name for f in m.files('mylib') if 'b/' in str(f)))"
    old, new = (prints(side, code) for side in sides(repository))
    assert old == "3.4 __init__.py old.json"
    assert new.startswith("3.5.dev0") and new.endswith("new.json old.json")


def test_a_project_in_a_subfolder_with_a_link_and_tests_inside_its_package(tmp_path):
    repository = Repository(tmp_path / "own")
    test = "from .. import VALUE\ndef test_it(benchmark):\n    benchmark(open, 'py/data/x')"
    files = {"mylib/__init__.py": "VALUE = 1", "mylib/tests/__init__.py": "", "data/x": ""}
    files |= {"mylib/tests/test_it.py": test, "pyproject.toml": PROJECT}
    repository.write({f"py/{name}": text for name, text in files.items()})
    (repository.root / "py/mylib/tests/data").symlink_to("../../data")
    repository.commit({".gitignore": FILES[".gitignore"]})
    assert outcomes(repository) == {"test_it": "measured", "import-mylib": "measured"}
    assert all(Path(side.root, "py/mylib/tests/data").is_symlink() for side in sides(repository))


def test_a_python_that_cannot_be_had_is_named(repository, monkeypatch):
    monkeypatch.setenv("UV_PYTHON_DOWNLOADS", "never")
    repository.commit({"pyproject.toml": project(fields='requires-python = ">=3.99"')})
    with pytest.raises(BadInput, match=r"needs Python >=3\.99.*--python"):
        sides(repository)
    with pytest.raises(BadInput, match=f"that is Python {platform.python_version()}, and"):
        sides(repository, python=str(BIN / "python"))


@pytest.mark.parametrize(
    ("files", "told"),
    [
        ({"setup.py": "print('error: a decoy')\nraise ValueError('no')"}, "ValueError: no\nMend"),
        ({"requirements.txt": "cb-pinned==1\ncb-pinned==2"}, "cb-pinned==2.*\nIts requirements"),
        ({"requirements.txt": "-r gone.txt"}, "gone.txt.*\nMend that file"),
        ({"pyproject.toml": "[project"}, "line 1.*\nMend that file"),
    ],
)
def test_a_failure_shows_its_cause_and_a_remedy_that_fits(repository, files, told):
    repository.commit(files)
    with pytest.raises(BadInput, match=told):
        sides(repository)


def test_a_compilers_first_error_is_the_cause():
    log = "a.c:3:1: warning: unused\n  a.c:9:5: error: no x\na.c:10:1: error: no y\nError: gcc"
    assert cause_in(log) == "a.c:9:5: error: no x"
