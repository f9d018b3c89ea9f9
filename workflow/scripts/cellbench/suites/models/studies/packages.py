"""The installed packages that an application depends on, by the standard library alone."""

import importlib.metadata
import re
from pathlib import Path

from cellbench.meters.channel import CellFailed


def needed_packages(root: str, used: set[Path]) -> dict[str, list[Path]]:
    """Each one's files: the root, those with a file in use, and all that these require."""
    installed: dict[str, importlib.metadata.Distribution] = {}
    for one in importlib.metadata.distributions():
        installed.setdefault(_canonical(one.name or ""), one)
    tops = {part for file in used for part in file.parts}
    in_use = [
        name
        for name, one in installed.items()
        if any(file.parts[0] in tops for file in one.files or ())
        and not used.isdisjoint(_files(one))
    ]
    waiting = [(name, "") for name in (root, *in_use)]
    seen: set[tuple[str, str]] = set()
    while waiting:
        name, extra = entry = waiting.pop()
        if entry in seen:
            continue
        seen.add(entry)
        for text in installed[name].requires or ():
            requirement, _, marker = text.partition(";")
            only_for = re.findall(r"extra\s*==\s*[\"']([^\"']+)", marker)
            if only_for and extra not in map(_canonical, only_for):
                continue
            words = re.match(r"\s*([\w.-]+)\s*(?:\[(.*?)\])?", requirement)
            assert words
            if _canonical(words[1]) in installed:
                extras = ["", *(words[2] or "").split(",")]
                waiting += [(_canonical(words[1]), _canonical(one)) for one in extras]
            elif not marker:  # with one, it may be for another system
                raise CellFailed(f"{name} requires {words[1]}, which is not installed")
    return {
        f"{name} {installed[name].version}": _files(installed[name]) for name, _ in sorted(seen)
    }


def _files(package: importlib.metadata.Distribution) -> list[Path]:
    if package.files is None:
        raise CellFailed(f"{package.name} lists no files, so its size is unknown")
    site = Path(str(package.locate_file(""))).resolve()
    paths = (site / file for file in package.files if file.suffix != ".pyc")
    return list(filter(Path.is_file, paths))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
