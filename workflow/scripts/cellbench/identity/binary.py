"""What an external program is made of."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from cellbench.core.errors import BadInput

_SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")


def own_libraries(name: str, binary: Path, env: dict[str, str]) -> list[Path]:
    """The shared libraries that it loads, other than the system's. An engine may live in one."""
    if not binary.is_file():
        raise BadInput(f"{name}: its binary {binary} does not exist. Build it, or check the path.")
    if not os.access(binary, os.X_OK):
        raise BadInput(f"{name}: its binary {binary} is not executable. Run chmod +x on it.")
    if not shutil.which("ldd"):
        return []
    found, absent = linked_libraries(binary, env)
    if absent:
        raise BadInput(
            f"{name}: {binary} needs {', '.join(absent)}, which the loader cannot find. "
            "Give the implementation 'env: {LD_LIBRARY_PATH: ITS_FOLDER}'."
        )
    return [
        path.absolute() for path in found if not str(path.resolve()).startswith(_SYSTEM_FOLDERS)
    ]


def linked_libraries(binary: Path, env: dict[str, str]) -> tuple[list[Path], list[str]]:
    """Those that the loader finds, and the names of those that it does not."""
    listing = subprocess.run(
        ["ldd", binary], capture_output=True, text=True, errors="replace", env=os.environ | env
    ).stdout
    # One that is linked by its path, or preloaded, is listed with no arrow.
    found = re.findall(r"^\s*(?:\S+ => )?(.*/.+) \(0x", listing, re.MULTILINE)
    return [*map(Path, found)], re.findall(r"(\S+) => not found", listing)
