"""`cellbench bisect` and `against` on generated repositories.

.venv/bin/python benchmarks/commits.py bisect|extension|others|short RUNS
"""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
PROJECT = '[project]\nname = "mylib"\nversion = "1"\n'
LOOP = """
def {name}():
    total = 0
    for number in range({count}):
        total = (total + number * number) % 1009
"""
TOTAL = "\ndef total():\n    first()\n    second()\n"
SETUP = "from setuptools import *\nsetup(ext_modules=[Extension('mylib', ['mylib.c'])])\n"
C_LOOP = """
__attribute__((noinline)) void {name}(void) {{
    static volatile long total;
    for (long number = 0; number < {count}; number++) total = (total + number * number) % 1009;
}}
"""
C_MODULE = """
static PyObject *total(PyObject *self, PyObject *none) { first(); second(); Py_RETURN_NONE; }
static PyMethodDef methods[] = {{"total", total, METH_NOARGS}, {0}};
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "mylib", 0, -1, methods};
PyMODINIT_FUNC PyInit_mylib(void) { return PyModule_Create(&module); }
"""
ASV = {"version": 1, "project": "mylib", "repo": ".", "branches": ["main"]}
ASV |= {"environment_type": "virtualenv"}


def git(folder, *words):
    who = ["-c", "user.name=benchmarks", "-c", "user.email=benchmarks@localhost"]
    return subprocess.check_output(["git", *who, *words], cwd=folder, text=True).strip()


def commit(folder, files):
    git(folder, "-c", "init.defaultBranch=main", "init", "-q")
    for name, text in files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_text(text)
    git(folder, "add", *files)
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")
    return git(folder, "rev-parse", "HEAD")


def timed(folder, program, *words):
    started = time.monotonic()
    run = subprocess.run([BIN / program, *words], cwd=folder, capture_output=True, text=True)
    print(f"{program}: {time.monotonic() - started:.0f} s, status {run.returncode}", end="; ")
    return run.stdout + run.stderr


def cellbench(folder, command, *words):
    """With an empty cache of builds."""
    printed = timed(
        folder, "cellbench", command, *words, "--set", f"cache={folder}/.cellbench/cache"
    )
    if not (verdict := Path(folder, ".cellbench", command, "verdict.json")).exists():
        sys.exit(printed)
    return json.loads(verdict.read_bytes())["checks"]


def bisect(folder, is_c=False):
    """Of 24 commits, the 15th adds 12% to some tens of µs, and the 12th and 19th do not build."""
    commits, size = [], 5000 if is_c else 250
    for at in range(24):
        counts = {"first": size, "second": round(size * 1.24) if at >= 14 else size}
        loops = "".join(
            (C_LOOP if is_c else LOOP).format(name=n, count=c) for n, c in counts.items()
        )
        files = {"mylib.py": f"{loops}{TOTAL}# {at}\n"}
        if is_c:
            files = {
                "setup.py": SETUP,
                "mylib.c": f"#include <Python.h>\n{loops}{C_MODULE}// {at}\n",
            }
        files["pyproject.toml"] = PROJECT + "[broken" * (at in (11, 18))
        files["benchmarks/b.py"] = "import mylib\ndef time_total():\n    mylib.total()\n"
        commits.append(commit(folder, files))
    checks = cellbench(folder, "bisect", commits[0], "HEAD")
    print("suspects:", [check["suspects"][0] for check in checks if "suspects" in check][:1])
    for name, one in json.loads(Path(folder, ".cellbench/bisect/bisect.json").read_bytes()).items():
        print(" ", name, "right" if one["commit"] == commits[14] else "WRONG", one["answer"])


def extension(folder):
    bisect(folder, is_c=True)


def twenty(folder):
    """Two commits of 20 functions, with both kinds of suite."""
    names = [f"work{at}" for at in range(20)]
    files = {
        "pyproject.toml": PROJECT + '[tool.setuptools]\npy-modules = ["mylib"]\n',
        "asv.conf.json": json.dumps(ASV),
        "benchmarks/__init__.py": "",
        "benchmarks/b.py": "import mylib\n"
        + "".join(f"def time_{n}():\n    mylib.{n}()\n" for n in names),
        "tests/test_b.py": "import mylib\n"
        + "".join(f"def test_{n}(benchmark):\n    benchmark(mylib.{n})\n" for n in names),
    }
    for side in (0, 1):
        counts = [300 * (at + 1) for at in range(20)]
        code = "".join(LOOP.format(name=n, count=c) for n, c in zip(names, counts, strict=True))
        commit(folder, {**files, "mylib.py": f"{code}# {side}\n"})


def others(folder):
    """On unchanged code. It needs asv, virtualenv and pytest-benchmark."""
    twenty(folder)
    cellbench(folder, "against", "HEAD~1", "--bench", "benchmarks")
    timed(folder, "asv", "machine", "--yes")
    printed = timed(folder, "asv", "continuous", "--factor", "1.05", "HEAD~1", "HEAD")
    print(
        "slower:",
        len(re.findall(r"(?m)^\| \+ ", printed)),
        "of",
        len({*re.findall(r"time_work\d+", printed)}),
    )
    pytest = ["python", "-m", "pytest", "tests"]
    timed(folder, *pytest, "--benchmark-autosave")
    printed = timed(folder, *pytest, "--benchmark-compare", "--benchmark-compare-fail=median:5%")
    print("slower:", printed.count("has failed"))


def short(folder):
    """A step of about 50 ns, and one that does the same twice."""
    test = "import mylib\ndef test_it(benchmark):\n    benchmark(mylib.work)\n"
    for repeats in (1, 2):
        body = "; ".join(["x * x + x * x + x"] * repeats)
        files = {"mylib.py": f"def work(x=7):\n    {body}\n"}
        commit(
            folder,
            {
                **files,
                "tests/test_b.py": test,
            },
        )
    checks = cellbench(folder, "against", "HEAD~1")
    print(*(check["detail"] for check in checks if check["name"] == "wall_time"))


if __name__ == "__main__":
    for _ in range(int(sys.argv[2])):
        with tempfile.TemporaryDirectory() as own:
            globals()[sys.argv[1]](own)
        sys.stdout.flush()
