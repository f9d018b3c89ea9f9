"""Makes the environment of an implementation that gives a conda file."""

import os
import shutil
import subprocess
from pathlib import Path

from cellbench.config.implementation import Implementation
from cellbench.core.errors import BadInput, say
from cellbench.storage.atomic import replace_file
from cellbench.storage.lock import file_lock

_TOOLS = ("micromamba", "mamba", "conda")


def ensure_environment(name: str, entry: Implementation | None) -> None:
    """Quick when it is there already."""
    if not (entry and entry.conda and entry.python):
        return
    prefix = entry.python.parents[1]
    made, log = Path(f"{prefix}.made"), Path(f"{prefix}.log")
    with file_lock(Path(f"{prefix}.lock"), "another run that is making an environment"):
        if made.exists() and entry.python.exists():
            return
        tool = next(filter(shutil.which, _TOOLS), None) or os.environ.get("CONDA_EXE")
        if tool is None:
            raise BadInput(
                f"{name}: its conda file needs one of {', '.join(_TOOLS)} on PATH. Install one."
            )
        say(f"Making the environment of {name} from {entry.conda} in {prefix}")
        shutil.rmtree(prefix, ignore_errors=True)
        command = [
            tool,
            "env",
            "create",
            "--yes",
            "--prefix",
            str(prefix),
            "--file",
            str(entry.conda.absolute()),
        ]
        with log.open("wb") as output:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        if done.returncode or not entry.python.exists():
            raise BadInput(
                f"{name}: {tool} made no Python from {entry.conda}. It must list python among its "
                f"dependencies. The output is in {log}"
            )
        replace_file(made, b"")
