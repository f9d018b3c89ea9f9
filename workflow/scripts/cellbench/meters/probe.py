"""A script that tells what an implementation is made of, without importing any of it.

It runs in the implementation's own Python and needs only the standard library. An installed
library is known by its version. Other code (the user's file, what that imports from beside it,
an editable install) is known by a hash.
"""

import ast
import functools
import hashlib
import importlib.machinery
import importlib.metadata
import importlib.util
import json
import platform
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path


class Inventory:
    def __init__(self) -> None:
        self.libraries: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        self.source_files: set[Path] = set()
        self.library_files: set[Path] = set()
        self._seen: set[Path] = set()

    def add_module(self, name: str) -> bool:
        """False if it cannot be found."""
        found = _locate(name)
        if found is None:
            return False
        parts, path = found
        if path in self._seen:
            return True
        relative = Path(*path.parts[-len(parts) :])
        if owners := list(_owners(path.parents[len(parts) - 1], relative, path.is_dir())):
            self._seen.add(path)
            for record in owners:
                metadata = importlib.metadata.PathDistribution(record.parent).metadata
                self.libraries[metadata["Name"].lower().replace("_", "-")] = metadata["Version"]
                self.library_files.add(record)
        else:
            self.add_source(str(relative), path)
        return True

    def add_source(self, label: str, path: Path) -> None:
        self._seen.add(path)
        files = [path] if path.is_file() else sorted([*path.rglob("*.py"), *path.rglob("*.so")])
        checksum = hashlib.sha256()
        for file in filter(Path.is_file, files):
            content, imports = _read_code(file)
            checksum.update(hashlib.sha256(bytes(file.relative_to(path)) + content).digest())
            self.source_files.add(file)
            for name in imports:
                self.add_module(name)
        self.sources[label] = checksum.hexdigest()


def _read_code(file: Path) -> tuple[bytes, list[str]]:
    """The code without comments or layout, and the modules that it imports."""
    content = file.read_bytes()
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return content, []
    imports = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imports += [f"{node.module}.{alias.name}" for alias in node.names]
    return ast.unparse(tree).encode(errors="backslashreplace"), imports


@functools.cache
def _locate(name: str) -> tuple[list[str], Path] | None:
    """The outermost package or module of a dotted name that is more than a namespace."""
    parts = name.split(".")
    if parts[0] in sys.stdlib_module_names or parts[0] in ("cellbench", "__main__"):
        return None
    spec = importlib.util.find_spec(parts[0])
    depth = 1
    while spec and not spec.origin and depth < len(parts):
        folders = list(spec.submodule_search_locations or [])
        spec = importlib.machinery.PathFinder.find_spec(parts[depth], folders)
        depth += 1
    if not spec or not spec.origin or not spec.has_location:
        return None
    origin = Path(spec.origin)
    return parts[:depth], origin.parent if spec.submodule_search_locations else origin


def _owners(site: Path, relative: Path, is_package: bool) -> Iterator[Path]:
    line_start = f"\n{relative.as_posix()}{'/' if is_package else ','}".encode()
    return (record for record, listing in _records(site) if line_start in listing)


@functools.cache
def _records(site: Path) -> list[tuple[Path, bytes]]:
    return [(record, b"\n" + record.read_bytes()) for record in site.glob("*.dist-info/RECORD")]


def main(imports: list[str], source: str | None) -> None:
    warnings.simplefilter("ignore")
    sys.path[:] = [entry for entry in sys.path if entry != str(Path(__file__).resolve().parent)]
    inventory = Inventory()
    absent = [name for name in imports if not inventory.add_module(name)]
    if source:
        sys.path[:0] = [str(Path(source).parent), str(Path.cwd())]
        inventory.add_source(Path(source).name, Path(source))
    report = {
        "python": platform.python_version(),
        "absent": absent,
        "libraries": inventory.libraries,
        "sources": inventory.sources,
        "source_files": sorted(map(str, inventory.source_files)),
        "library_files": sorted(map(str, inventory.library_files)),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main(*json.loads(sys.argv[1]))
