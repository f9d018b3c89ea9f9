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
import os
import platform
import re
import sys
import warnings
from collections.abc import Iterator
from pathlib import Path

_NOT_MEASURED = ("cellbench", "__main__")


class Inventory:
    def __init__(self) -> None:
        self.libraries: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        self.source_files: set[Path] = set()
        self.library_files: set[Path] = set()
        self.not_found: set[str] = set()  # by code that changes sys.path
        self.homes: dict[str, str] = {}  # where each of the sources lies
        self.owners: dict[str, list[str]] = {}  # an installed package → its libraries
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
            self.owners.setdefault(parts[0], []).extend(map(self._add_library, owners))
        else:
            self.add_source(str(relative), path)
        return True

    def add_requirements(self) -> None:
        """The installed libraries that those found so far need, however indirectly."""
        waiting = list(self.library_files)
        while waiting:
            for text in importlib.metadata.PathDistribution(waiting.pop().parent).requires or ():
                name = re.match(r"[\w.-]*", text)
                if not name or "extra" in text.partition(";")[2]:
                    continue
                for found in list(importlib.metadata.distributions(name=name[0]))[:1]:
                    record = Path(str(getattr(found, "_path", "")), "RECORD")
                    if record.is_file() and record not in self.library_files:
                        self._add_library(record)
                        waiting.append(record)

    def _add_library(self, record: Path) -> str:
        metadata = importlib.metadata.PathDistribution(record.parent).metadata
        name: str = metadata["Name"].lower().replace("_", "-")
        self.libraries[name] = metadata["Version"]
        self.library_files.add(record)
        # One that pip took from a folder, a file or git can change and keep its version.
        if record.with_name("direct_url.json").exists():
            lines = record.read_bytes().splitlines()
            own = (line for line in lines if not re.search(rb"^\.\./|\.dist-info/|\.pyc,", line))
            self.sources[name] = hashlib.sha256(b"\n".join(sorted(own))).hexdigest()
        return name

    def add_source(self, label: str, path: Path) -> None:
        self._seen.add(path)
        files = [path] if path.is_file() else sorted([*path.rglob("*.py"), *path.rglob("*.so")])
        checksum = hashlib.sha256()
        for file in filter(Path.is_file, files):
            content, nodes = _parse(file)
            checksum.update(hashlib.sha256(bytes(file.relative_to(path)) + content).digest())
            self.source_files.add(file)
            # An editable library's own changes of path are its affair.
            may_move_path = file == path and b"sys.path" in content
            self._follow_imports(file, nodes, may_move_path=may_move_path)
            for sibling in _relative_imports(file, nodes):
                if self._seen.isdisjoint([sibling, *sibling.parents]):
                    self.add_source(
                        os.path.relpath(sibling, path.parents[label.count("/")]), sibling
                    )
        self.sources[label] = checksum.hexdigest()
        self.homes[label] = str(path)

    def _follow_imports(self, file: Path, nodes: list[ast.AST], *, may_move_path: bool) -> None:
        if may_move_path:
            sys.path += _likely_search_paths(file, nodes)
        for name in _absolute_imports(nodes):
            top = name.partition(".")[0]
            if not self.add_module(name) and may_move_path and not _is_importable(top):
                self.not_found.add(top)


def _is_importable(top: str) -> bool:
    return top in (*sys.stdlib_module_names, *_NOT_MEASURED) or bool(importlib.util.find_spec(top))


def _parse(file: Path) -> tuple[bytes, list[ast.AST]]:
    """The code without comments or layout, and its nodes."""
    content = file.read_bytes()
    try:
        tree = ast.parse(content)
    except (SyntaxError, ValueError):
        return content, []
    return ast.unparse(tree).encode(errors="backslashreplace"), list(ast.walk(tree))


def _absolute_imports(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _relative_imports(file: Path, nodes: list[ast.AST]) -> Iterator[Path]:
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and 0 < node.level <= len(file.parents):
            module = file.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for path in (module, *(module / alias.name for alias in node.names)):
                if (path / "__init__.py").is_file():
                    yield path
                elif Path(f"{path}.py").is_file():
                    yield Path(f"{path}.py")


def _likely_search_paths(file: Path, nodes: list[ast.AST]) -> list[str]:
    """Where code that changes sys.path may point it: near itself, or at a folder that it names."""
    bases = [Path.cwd(), *file.parents[:3]]
    texts = [node.value for node in nodes if isinstance(node, ast.Constant)]
    names = ["", *(text for text in texts if isinstance(text, str) and text.isprintable())]
    paths = (str(base / name) for name in names for base in bases)
    return list(filter(os.path.isdir, dict.fromkeys(paths)))


def _locate(name: str) -> tuple[list[str], Path] | None:
    """The outermost package or module of a dotted name that is more than a namespace."""
    parts = name.split(".")
    if parts[0] in sys.stdlib_module_names or parts[0] in _NOT_MEASURED:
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


def main(
    imports: list[str],
    plugins: list[str],
    source: str | None,
    near_last: bool,
    follows_requirements: bool,
    package: tuple[str, list[str]],
    wanted: list[str],
) -> None:
    """`package` is the source's, as `package_of` gives it. With `wanted`, only those are found."""
    warnings.simplefilter("ignore")
    inventory = Inventory()
    absent = [name for name in imports if not (wanted or inventory.add_module(name))]
    for name in () if wanted else plugins:
        inventory.add_module(name)
    if source:
        at = len(sys.path) if near_last else 0
        sys.path[at:at] = [str(Path(source).parent), package[0], str(Path.cwd())]
    if wanted:
        print(json.dumps({name: str(found[1]) for name in wanted if (found := _locate(name))}))
        return
    if source:
        inventory.add_source(Path(source).name, Path(source))
        if package[1]:
            inventory.add_module(".".join(package[1]))
    if follows_requirements:
        inventory.add_requirements()
    report = {
        "python": platform.python_version(),
        "absent": absent,
        "not_found": sorted(inventory.not_found),
        "libraries": inventory.libraries,
        "sources": inventory.sources,
        "homes": inventory.homes,
        "owners": inventory.owners,
        "source_files": sorted(map(str, inventory.source_files)),
        "library_files": sorted(map(str, inventory.library_files)),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    # Its neighbours are none of the user's modules. Python 3.10 has no flag for this.
    sys.path[:] = [e for e in sys.path if Path(e).resolve() != Path(__file__).resolve().parent]
    main(*json.loads(sys.argv[1]))
