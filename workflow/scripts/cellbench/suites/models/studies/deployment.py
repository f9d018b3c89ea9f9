"""The measuring process of a deployment cell: the files that the small application needs."""

import os
import re
import sys
import sysconfig
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from cellbench.core.spec import Json
from cellbench.identity.binary import linked_libraries
from cellbench.suites.models.studies.application import command_of, launch
from cellbench.suites.models.studies.packages import needed_packages
from cellbench.worker.channel import CellFailed, Reporter

# The target system brings these: the C library with its loader, and the GPU's driver.
_OF_THE_SYSTEM = re.compile(
    r"(ld-linux[\w-]*|lib(c|m|mvec|dl|rt|util|resolv|pthread|nss_\w+|cuda|nvidia-[\w-]+))(-[\d.]+)?\.so"
)
_NOT_STANDARD_LIBRARY = ("site-packages", "dist-packages", "__pycache__", "test", "ensurepip")
_BYTES_PER_MB = 10**6

Parts = Iterator[tuple[str, Iterable[Path]]]


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    reporter.window_opened()
    command = command_of(assignment)
    program = Path(command[0]).resolve()
    linked = _linked(program, assignment["env"])
    with tempfile.TemporaryDirectory() as folder:
        trace = {"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": f"{folder}/trace", "LIST_MODULES": "1"}
        told = launch(assignment, Path(folder, "cache"), **trace).told
        traces = "".join(file.read_text(errors="replace") for file in Path(folder).glob("trace.*"))
    loaded = {Path(name) for name in re.findall(r"calling init: (.+)", traces)} | linked
    libraries = {path.resolve() for path in loaded if not _OF_THE_SYSTEM.match(path.name)}
    used = {program, *libraries, *(Path(name).resolve() for name in told.get("modules", ()))}

    parts: list[tuple[str, Iterable[Path]]] = [(program.name, [program])]
    if not assignment["binary"]:
        parts += _python_parts(Path(command[2]), assignment["backend"], used)
    parts += [(library.name, [library]) for library in sorted(libraries)]
    owners: dict[Path, str] = {}
    for name, files in parts:
        for file in files:
            owners.setdefault(file.resolve(), name)
    if strays := sorted(file for file in used - owners.keys() if file.is_file()):
        raise CellFailed(
            f"{strays[0]} belongs to no installed package, so the size would be wrong; "
            "install the engine from a wheel, and not in editable mode or by its source"
        )
    sizes = {file: file.stat().st_size for file in owners}
    part_bytes: Counter[str] = Counter()
    for file, name in owners.items():
        part_bytes[name] += sizes[file]
    reporter.window_closed()
    return {
        "metrics": {"deployment_size": part_bytes.total() / _BYTES_PER_MB},
        "samples": {
            "part_bytes": dict(part_bytes.most_common()),
            "used_bytes": sum(sizes[file] for file in used & sizes.keys()),
            "files": len(sizes),
            "left_out": sorted({path.name for path in loaded if _OF_THE_SYSTEM.match(path.name)}),
        },
    }


def _linked(program: Path, env: dict[str, str]) -> set[Path]:
    with program.open("rb") as file:
        if file.read(4) != b"\x7fELF":
            raise CellFailed(
                f"{program} is a script, whose needs cannot be listed; give the binary"
            )
    found, absent = linked_libraries(program, env)
    if absent:
        raise CellFailed(f"{program} needs {', '.join(absent)}, which the loader cannot find")
    return set(found)


def _python_parts(script: Path, backend: str, used: set[Path]) -> Parts:
    yield script.name, [script]
    yield from needed_packages(backend, used).items()
    files = []
    for folder, subfolders, names in os.walk(sysconfig.get_path("stdlib")):
        # config-* holds what compiles against Python.
        subfolders[:] = [
            s for s in subfolders if s not in _NOT_STANDARD_LIBRARY and not s.startswith("config-")
        ]
        files += [Path(folder, name) for name in names]
    yield (
        f"Python {sys.version_info.major}.{sys.version_info.minor} standard library",
        filter(Path.is_file, files),
    )
