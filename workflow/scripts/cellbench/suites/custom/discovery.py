"""Finds the files of the benchmarks that a project already has: pytest's, asv's and pyperf's."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from cellbench.identity.variables import is_environment
from cellbench.suites.custom.asv_config import configs_near

BENCH_FOLDER = re.compile(r"(?i)tests?|testing|_?(micro)?bench\w*|asv\w*|perf\w*")
PYTEST_FILES = ("pyproject.toml", "pytest.ini", "pytest.toml", "tox.ini", "setup.cfg")
_SIGNS = {
    "pytest": re.compile(rb"def test\w*\([^)]*benchmark\b[^=]|mark\.(codspeed_)?benchmark\b"),
    "pyperf": re.compile(rb"(?ms)^\s*(import|from) pyperf\b.*\bRunner\("),
    "asv": re.compile(rb"(?m)^\s*def (time|peakmem|mem|track|timeraw)_"),
}
_OTHER_TESTS = re.compile(rb"def \w+\([^)]*\b(codspeed_)?benchmark\b[^=]")  # as in python_functions


@dataclass(frozen=True, order=True)
class SuiteFile:
    """Its paths are relative to the folder in which benchmarks run."""

    kind: str
    home: str  # files with one home are loaded together
    file: str


def files_below(folder: Path, path: Path) -> list[Path]:
    """`path` is relative to the folder, and so are they."""
    files = [folder / path] if (folder / path).is_file() else []
    for parent, folders, names in os.walk(folder / path):
        folders[:] = [n for n in folders if n[0] != "." and not is_environment(Path(parent, n))]
        files += [Path(parent, name) for name in names]
    return [Path(os.path.relpath(file, folder)) for file in files]


def suites_at(folder: Path, paths: Iterable[Path]) -> list[SuiteFile]:
    files = (file for path in paths for file in files_below(folder, path))
    return suites_among(folder, files, are_named=True)


def suites_among(folder: Path, files: Iterable[Path], *, are_named: bool) -> list[SuiteFile]:
    """Unless the user has named it, a file counts only if it or a folder is named for such."""
    paths = {file: Path(os.path.normpath(folder / file)) for file in files}
    homes = [config.home for config in configs_near(paths.values())]
    found = []
    for file, path in paths.items():
        if file.suffix != ".py" or file.name == "conftest.py" or not path.is_file():
            continue
        asv_home = next((home for home in homes if _is_module_of(home, path)), None)
        is_for_speed = any(re.match(r"(?i)_?(micro)?(bench|asv|perf|bm_)", p) for p in file.parts)
        is_test = re.match(r"test_|.*_test\.py", file.name) or any(
            BENCH_FOLDER.fullmatch(Path(part).stem) for part in file.parts
        )
        if not (are_named or asv_home or is_for_speed or is_test):
            continue
        kind = _kind_of(path.read_bytes())
        if asv_home and not kind and file.name != "__init__.py":
            kind = "asv"  # its benchmarks may all be inherited, or made by a decorator
        if kind and (are_named or asv_home or is_for_speed or kind == "pytest"):
            home = asv_home if asv_home and kind == "asv" else _home_of(kind, path, folder)
            found.append(SuiteFile(kind, os.path.relpath(home, folder), str(file)))
    return sorted(found)


def _kind_of(text: bytes) -> str | None:
    kinds = (kind for kind, sign in _SIGNS.items() if sign.search(text))
    return next(kinds, "pytest" if _OTHER_TESTS.search(text) else None)


def _is_module_of(home: Path, file: Path) -> bool:
    between = (one for one in file.parents if home in one.parents)
    return home in file.parents and all((one / "__init__.py").is_file() for one in between)


def _home_of(kind: str, file: Path, folder: Path) -> Path:
    if kind == "pyperf":
        return file
    if kind == "pytest":
        inner = (one for one in file.parents if folder in one.parents)
        return next((d for d in inner if any((d / n).is_file() for n in PYTEST_FILES)), folder)
    return next(one for one in file.parents if not (one.parent / "__init__.py").is_file())
