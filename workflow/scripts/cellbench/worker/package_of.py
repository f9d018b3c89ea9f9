"""Whether a user's file is a script or a part of a package. It needs only the standard library."""

import re
from pathlib import Path

_RELATIVE_IMPORT = re.compile(rb"^[ \t]*from[ \t]+(\.+)[\w.]*[ \t]+import\b", re.MULTILINE)


def package_of(file: Path) -> tuple[Path, list[str]]:
    """The folder from which it is imported, and its package's name, which a script has not.

    Only a relative import makes it part of a package, so no `__init__.py` runs without need.
    """
    level = max(map(len, _RELATIVE_IMPORT.findall(file.read_bytes())), default=0)
    root = file.parents[min(level, len(file.parents) - 1)]
    while level and (root / "__init__.py").is_file() and root != root.parent:
        root = root.parent
    return root, list(file.parent.relative_to(root).parts)
