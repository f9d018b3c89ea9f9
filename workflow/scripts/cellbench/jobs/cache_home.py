"""Snakemake needs a cache in the home folder. Where it cannot have that, it is lent another."""

import os
from pathlib import Path

_VARIABLE = "XDG_CACHE_HOME"
_USERS_OWN = "CELLBENCH_OWN_CACHE_HOME"


def lend_cache_home(folder: Path) -> None:
    os.environ.setdefault(_USERS_OWN, os.environ.get(_VARIABLE, ""))
    os.environ[_VARIABLE] = str(folder)
    os.environ.setdefault("MPLCONFIGDIR", str(folder / "matplotlib"))


def restore_cache_home() -> None:
    """In a job. The code that it measures may read from the user's own cache."""
    if own := os.environ.get(_USERS_OWN):
        os.environ[_VARIABLE] = own
    elif own is not None:
        os.environ.pop(_VARIABLE, None)
    os.environ.pop(_USERS_OWN, None)
