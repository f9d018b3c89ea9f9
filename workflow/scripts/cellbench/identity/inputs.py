"""The files beside its code that a cell read. When one changes, the cell is stale.

They are known only after the measurement, so they stand beside the spec and not in it. Each is
named from its nearest anchor, such as its package, so that a project can move.
"""

import fnmatch
import functools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from cellbench.core.program import Program
from cellbench.core.spec import digest, hash_file
from cellbench.identity.footprint import Footprint
from cellbench.identity.subject import Subject

Inputs = dict[str, dict[str, str]]  # anchor → path from it → "METHOD:fingerprint"

_MOST_FILES = 2_000  # with more, each folder stands for its files
_MOST_HASHED_BYTES = 64 * 2**20
_SYSTEM = ("/usr/", "/lib/", "/lib64/", "/bin/", "/sbin/", "/etc/", "/run/", "/System/")
_INSTALLED = {"site-packages", "dist-packages"}
_ELSEWHERE = "root"


def find_inputs(
    footprint: Footprint, program: Program, subject: Subject, ignored: Iterable[str]
) -> Inputs:
    """Not what it made itself, nor what lies in the `ignored` folders."""
    anchors, made = _anchors(program, subject), footprint.made | footprint.appended
    beneath = tuple(f"{_whole(folder)}/" for folder in ignored)
    known = {*map(_whole, subject.stamps), *made}

    def place(path: str) -> tuple[str, Path]:
        name = max(
            (name for name, folder in anchors.items() if Path(path).is_relative_to(folder)),
            key=lambda name: len(str(anchors[name])),
        )
        return name, Path(path).relative_to(anchors[name])

    def counts(path: str) -> bool:
        anchor, within = place(path)
        is_own = anchor != _ELSEWHERE or not (
            path.startswith(_SYSTEM) or any(part.startswith(".") for part in within.parts)
        )
        return is_own and not (_INSTALLED & {*within.parts} or f"{path}/".startswith(beneath))

    files = [path for path in {*footprint.read, *footprint.modules} - known if counts(path)]
    if not (program.starts_command and subject.owners):  # whose libraries are in the spec
        files += _installed_for_children(footprint, subject)
    methods = {path: "file" for path in files if not Path(path).is_dir()}
    listed = footprint.listed - {str(Path(path).parent) for path in made}
    for folder in filter(os.path.isdir, filter(counts, listed)):  # libraries try many in vain
        suffixes = {Path(path).suffix for path in methods if str(Path(path).parent) == folder}
        if not suffixes and Path(folder) != Path.cwd():  # native code may have read any of them
            methods[f"{folder}/*"] = "names"
        methods |= {f"{folder}/*{suffix}": "names" for suffix in suffixes if suffix}
    if len(methods) > _MOST_FILES:
        methods = {f"{Path(path).parent}/*{Path(path).suffix}": "dates" for path in methods}
    inputs: Inputs = {}
    for path, method in sorted(methods.items()):
        anchor, within = place(path)
        is_torn = method == "file" and footprint.changed_since_read(path)
        found = f"{method}:changed during the run" if is_torn else _fingerprint(Path(path), method)
        inputs.setdefault(anchor, {})[str(within)] = found
    return inputs


def changed_inputs(inputs: Inputs, program: Program, subject: Subject) -> Iterator[str]:
    anchors = _anchors(program, subject)
    for anchor, files in inputs.items():
        for within, stored in files.items() if anchor in anchors else ():
            if _fingerprint(path := anchors[anchor] / within, stored.partition(":")[0]) != stored:
                shown = path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
                yield f"it read {shown}, which has changed"


def _anchors(program: Program, subject: Subject) -> dict[str, Path]:
    homes = {f"package {label}": home for label, home in subject.homes.items()}
    folders = {
        **{name: home for name, home in homes.items() if Path(home).is_dir()},
        **({"source": program.trees[0]} if program.trees else {}),
        "working folder": ".",
        **({"benchmark": str(Path(program.source).parent)} if program.source else {}),
        _ELSEWHERE: "/",
    }
    return {name: Path(_whole(folder)) for name, folder in folders.items()}


def _installed_for_children(footprint: Footprint, subject: Subject) -> list[str]:
    """No version in the spec stands for a package that only another process imports."""
    names = footprint.modules
    known = {*subject.owners, *(names[file].partition(".")[0] for file in footprint.main_modules)}
    return [
        file
        for file, name in names.items()
        if _INSTALLED & {*Path(file).parts} and name.partition(".")[0] not in known
    ]


def _whole(path: str) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (with its links, which may be pointed elsewhere)


def _fingerprint(path: Path, method: str) -> str:
    try:
        status = (path if method == "file" else path.parent).stat()
        if method != "file":
            return f"{method}:{digest(_listing(path, is_dated=method == 'dates'))[:16]}"
        if status.st_size > _MOST_HASHED_BYTES or not path.is_file():
            return f"file:{status.st_size} bytes at {status.st_mtime_ns}"
        return f"file:{_hash_once(path, status.st_ino, status.st_size, status.st_ctime_ns)}"
    except OSError:
        return f"{method}:absent"


@functools.cache
def _hash_once(path: Path, *_version: int) -> str:
    return hash_file(path)[:16]


def _listing(pattern: Path, *, is_dated: bool) -> list[tuple[str, int, int]]:
    """The names that fit, each with a file's size."""
    return sorted(
        (one.name, one.stat().st_size, one.stat().st_mtime_ns * is_dated)
        if one.is_file()
        else (one.name, 0, 0)
        for one in os.scandir(pattern.parent)
        if fnmatch.fnmatchcase(one.name, pattern.name) and not one.name.startswith((".", "__"))
    )
