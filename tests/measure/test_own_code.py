"""Each side of a pair runs its own code, or the pair is refused."""

import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from support.jobs import configure_pair, measure, write

pytestmark = pytest.mark.heavy

EXTENSION = """
    #include <Python.h>
    static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "_fast", NULL, -1, NULL};
    PyMODINIT_FUNC PyInit__fast(void) { return PyModule_Create(&module); }
"""
USES_MYLIB = "import mylib\ndef build(context): return lambda: None"
STARTS_MYLIB = """
    import subprocess, sys
    def build(context):
        return lambda: subprocess.run([sys.executable, "-m", "mylib"], check=True)
"""
# As an editable install does it, before or after the folders of the path.
FINDER = """
    import importlib.util, sys
    class Finder:
        def find_spec(name, path=None, target=None):
            if name == {name!r}:
                return importlib.util.spec_from_file_location(name, {file!r})
    sys.meta_path.insert({place}, Finder)
"""
SOURCE = {"source": "../base"}


@pytest.fixture(autouse=True)
def head(isolated, monkeypatch):
    Path("head").mkdir()
    monkeypatch.chdir("head")


def install_editable(monkeypatch, name, file, place):
    finder = FINDER.format(name=name, file=str(Path(file).absolute()), place=place)
    write("../site/sitecustomize.py", finder)
    monkeypatch.setenv("PYTHONPATH", str(Path("../site").absolute()))


def compile_extension(file):
    write("fast.c", EXTENSION)
    include = f"-I{sysconfig.get_path('include')}"
    subprocess.run(["cc", "-shared", "-fPIC", include, "fast.c", "-o", file], check=True)


def environment(name, **files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", f"../{name}"], check=True)
    [site] = Path(f"../{name}").glob("lib/*/site-packages")
    for file, text in files.items():
        write(site / "mylib" / f"{file}.py", text)
    return {"python": f"../{name}/bin/python"}


@pytest.mark.parametrize(("name", "file"), [("mylib._fast", "mylib/_fast"), ("_fast", "_fast")])
def test_an_unbuilt_baseline_may_not_borrow_the_candidates_extension(monkeypatch, name, file):
    for tree in (".", "../base"):
        write(f"{tree}/mylib/__init__.py", f"import {name}")
    compile_extension(f"{file}.so")
    install_editable(monkeypatch, name, f"{file}.so", place=99)
    write("bench.py", USES_MYLIB)
    configure_pair(SOURCE)
    [failure] = measure().failures
    assert f"loaded {name} from {Path(f'{file}.so').absolute()}" in failure
    compile_extension(f"../base/{file}.so")
    assert measure().record.samples["ratios"]


@pytest.mark.parametrize(("folder", "place"), [("src", 0), ("lib", 99)])
def test_a_source_that_has_no_effect_is_refused(monkeypatch, folder, place):
    for tree in (".", "../base"):
        write(f"{tree}/{folder}/mylib/__init__.py", f"TREE = {tree!r}")
    install_editable(monkeypatch, "mylib", f"{folder}/mylib/__init__.py", place)
    write("bench.py", USES_MYLIB)
    configure_pair(SOURCE)
    found = measure()
    assert "the baseline failed: it loaded mylib from" in found.failures[0]
    assert ("Set its source to" in found.failures[0]) == (folder == "lib")
    assert [check.outcome for check in found.checks] == ["unconfirmed"]


@pytest.mark.slow
def test_subprocesses_that_both_import_the_working_folder_are_refused():
    write("mylib/__init__.py", "")
    write("mylib/__main__.py", "")
    write("bench.py", STARTS_MYLIB)
    sides = [environment(name, __init__="", __main__="") for name in ("old", "new")]
    configure_pair(*sides, custom={"steps": 1})
    [failure] = measure().failures
    assert "both sides loaded mylib" in failure and "PYTHONSAFEPATH" in failure
    configure_pair(*({**s, "env": {"PYTHONSAFEPATH": "1"}} for s in sides), custom={"steps": 1})
    assert "old/lib" in str(measure().record.sides["baseline"]["inputs"])


def test_a_command_that_a_side_starts_is_that_of_its_own_environment():
    write(
        "bench.py",
        """
        import os, shutil, sys
        def build(context):
            assert os.path.normpath(shutil.which("python")) == os.path.normpath(sys.executable)
            return lambda: None
        """,
    )
    configure_pair(environment("old"), environment("new"))
    assert measure().record.samples["ratios"]


def test_helpers_and_libraries_that_the_sides_are_meant_to_share_are_no_fault():
    for tree in (".", "../base"):
        write(f"{tree}/mylib.py", f"TREE = {tree!r}")
        write(f"{tree}/bench/rows/__init__.py", "")
        write(f"{tree}/third_party/yaml/__init__.py", "")
    write("bench/one.py", f"import rows, yaml\n{USES_MYLIB}")
    configure_pair(SOURCE, custom={"recipes": {"one": "bench/one.py:build"}})
    assert measure().record.provenance["method"] == "turns"
