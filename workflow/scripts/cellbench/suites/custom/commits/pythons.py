"""The one Python on which all the sides of a run are built."""

import platform
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from cellbench.core.errors import BadInput, say
from cellbench.suites.custom.commits.needs import read_project
from cellbench.suites.custom.commits.uv import find_python

_OWN_NEED = ">=3.11"  # of the measuring process


@dataclass(frozen=True)
class Python:
    path: str
    version: str


def choose_python(project: Path, asked: str | None, place: str) -> Python:
    """The one asked for, or else the project's, or else cellbench's own, or else any that fits."""
    needed = str(read_project(project).get("project", {}).get("requires-python", ""))
    try:
        allowed = SpecifierSet(needed) & _OWN_NEED
    except InvalidSpecifier:  # a build says what is wrong with it
        allowed = SpecifierSet(_OWN_NEED)
    if asked:
        if not (found := _find(asked)):
            raise BadInput(
                f"{place}: uv can neither find nor download Python {asked}. "
                "Install it, or give its path."
            )
        if found.version not in allowed:
            raise BadInput(
                f"{place}: that is Python {found.version}, and the project and cellbench need "
                f"{allowed}. Choose another."
            )
        return found
    file = project / ".python-version"
    lines = file.read_text("utf-8-sig", "replace").splitlines() if file.is_file() else []
    if pinned := next((text for line in lines if (text := line.partition("#")[0].strip())), ""):
        if (found := _find(pinned)) and found.version in allowed:
            return found
        say(f"{file} names {pinned}, which {'is too old' if found else 'uv cannot get'}.")
    if platform.python_version() in allowed:
        return Python(sys.executable, platform.python_version())
    if found := _find(str(allowed)):
        return found
    raise BadInput(
        f"{project / 'pyproject.toml'} needs Python {needed}, and cellbench {_OWN_NEED}. uv can "
        "neither find nor download one. Install it, and name it with --python."
    )


def _find(request: str) -> Python | None:
    if not (path := find_python(request, Path.cwd())):
        return None
    code = "import sys; print('%d.%d.%d' % sys.version_info[:3])"
    return Python(path, subprocess.check_output([path, "-E", "-S", "-c", code], text=True).strip())
