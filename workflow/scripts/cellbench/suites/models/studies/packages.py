"""The installed packages that an application depends on, by the standard library alone."""

import importlib.metadata
import re
from collections import Counter
from pathlib import Path

from cellbench.worker.channel import CellFailed


def needed_packages(root: str, used: set[Path]) -> dict[str, list[Path]]:
    """Each one's files: the root, those with a file in use, and all that these require."""
    installed: dict[str, importlib.metadata.Distribution] = {}
    for one in importlib.metadata.distributions():
        installed.setdefault(_canonical(one.name or ""), one)
    tops = {part for file in used for part in file.parts}
    own_tops = {name: {f.parts[0] for f in one.files or ()} for name, one in installed.items()}
    sharers = Counter(top for own in own_tops.values() for top in own)
    # Importing a folder that several packages share, such as nvidia/, uses none of them.
    stubs = {
        Path(str(installed[name].locate_file(f"{top}/__init__.py"))).resolve()
        for name, own in own_tops.items()
        for top in own & tops
        if sharers[top] > 1
    } & used
    in_use = [
        name
        for name, one in installed.items()
        if own_tops[name] & tops and not (used - stubs).isdisjoint(_files(one))
    ]
    waiting = [(name, "") for name in (root, *in_use) if name in installed]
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
    packages = {
        f"{name} {installed[name].version}": _files(installed[name]) for name, _ in sorted(seen)
    }
    return packages | {f"{stub.parent.name}/{stub.name}": [stub] for stub in sorted(stubs)}


def _files(package: importlib.metadata.Distribution) -> list[Path]:
    if package.files is None:
        raise CellFailed(f"{package.name} lists no files, so its size is unknown")
    site = Path(str(package.locate_file(""))).resolve()
    paths = (site / file for file in package.files if file.suffix != ".pyc")
    return list(filter(Path.is_file, paths))


def _canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.strip()).lower()
