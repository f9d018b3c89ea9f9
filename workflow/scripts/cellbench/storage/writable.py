"""Whether a folder can be written, before it is made."""

import os
from pathlib import Path


def why_unwritable(folder: Path) -> str | None:
    nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
    if not os.path.isdir(nearest):  # noqa: PTH112 (pathlib raises where it may not look)
        return f"{nearest} is no folder"
    return None if os.access(nearest, os.W_OK | os.X_OK) else f"{nearest.absolute()} is read-only"
