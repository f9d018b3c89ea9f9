"""Commits as the sides of a pair, with real git and uv."""

import subprocess
import zipfile
from contextlib import chdir
from pathlib import Path

from cellbench.suites.custom.surveying import Place
from support.jobs import configure_pair, request

FILES = {
    ".gitignore": "my.yaml\nresults\n",
    "mylib.py": "VALUE = 1\n",
    "benchmarks/bench.py": "def time_it(): ...\n",
}


def matrix(repository, folder=".", refs=("main", "."), **custom):
    """As a new run finds it."""
    settings = {"recipes": {}, **({} if "suites" in custom else {"discover": True}), **custom}
    with chdir(repository.root / folder):
        configure_pair(*({"git": ref} for ref in refs), settings)
        return request().matrix


def start(repository, **custom):
    return matrix(repository, **custom).family("custom")


def sides(repository, **custom):
    family = start(repository, **custom)
    return family._bench.side(Place("old")), family._bench.side(Place("new"))


def outcomes(repository, **custom):
    """By title, before anything is measured."""
    pairing = matrix(repository, **custom).pairing
    measured = {plan.title: "measured" for plan in pairing.plans}
    return measured | {check.title: check.outcome for check in pairing.unpaired}


def prints(side, code):
    return subprocess.check_output([side.python, "-I", "-c", code], text=True).strip()


def wheel(name, version=1, files=None):
    """In a folder `wheels`."""
    (path := Path(f"wheels/{name}-{version}-py3-none-any.whl").absolute()).parent.mkdir(
        exist_ok=True
    )
    about = f"{name}-{version}.dist-info"
    files = {
        **(files or {f"{name}.py": f"VERSION = {version}"}),
        f"{about}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{about}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        f"{about}/RECORD": "",
    }
    with zipfile.ZipFile(path, "w") as archive:
        for file, content in files.items():
            archive.writestr(file, content)
    return path
