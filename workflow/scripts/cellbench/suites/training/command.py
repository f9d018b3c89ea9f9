"""What can be told of a command before it runs."""

import itertools
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_PYTHON = re.compile(r"python[\d.]*")
_LEADING_SEARCH_PATH = re.compile(r"""^((?:\s*\w+=(?:"[^"]*"|'[^']*'|\S)*\s)*?\s*)PYTHONPATH=""")


@dataclass(frozen=True)
class Command:
    """Its Python is known only where the command starts with it."""

    python: str | None = None
    script: str | None = None
    module: str | None = None  # after -m


def read_command(text: str, folder: Path) -> Command:
    """Raises ValueError on an open quote."""
    words = shlex.split(text)
    while words and _ASSIGNMENT.fullmatch(words[0]):
        del words[0]
    if not (words and _PYTHON.fullmatch(Path(words[0]).name)):
        return Command()
    found = shutil.which(folder / Path(words[0]).expanduser() if "/" in words[0] else words[0])
    python = found and str(Path(found).absolute())
    for before, word in itertools.pairwise(words):
        if before == "-m":
            stem = folder.joinpath(*word.split("."))
            files = filter(Path.is_file, (Path(f"{stem}.py"), stem / "__main__.py"))
            return Command(python, next((str(file.resolve()) for file in files), None), word)
        if word.endswith(".py"):
            return Command(python, str((folder / Path(word).expanduser()).resolve()))
    return Command(python)


def keeping_search_path(text: str) -> str:
    """`PYTHONPATH=. python train.py` would drop the folder through which cellbench steps in."""
    return _LEADING_SEARCH_PATH.sub(r'\1PYTHONPATH="$PYTHONPATH":', text, count=1)
