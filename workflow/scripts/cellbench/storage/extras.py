"""What cellbench and its extras need, as pyproject.toml lists it."""

import functools
import importlib.util
import shlex
import sys
import tomllib
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.core.errors import BadInput


@functools.cache
def requirements() -> dict[str, list[str]]:
    return read_requirements(WORKFLOW_ROOT)


def read_requirements(root: Path) -> dict[str, list[str]]:
    """By extra, without the extras that it brings. cellbench's own are under the empty name."""
    project = tomllib.loads((root / "pyproject.toml").read_text("utf-8"))["project"]
    listed = {"": project["dependencies"], **project["optional-dependencies"]}
    return {
        extra: [text for text in texts if not text.startswith("cellbench[")]
        for extra, texts in listed.items()
    }


def for_device(extra: str, device_kind: str) -> str:
    """jax needs a plugin for a GPU. torch's usual build brings its own CUDA."""
    return "jax-cuda" if (extra, device_kind) == ("jax", "cuda") else extra


def install_command(python: str, *extras: str) -> str:
    """It names the libraries, as no index has cellbench."""
    from packaging.markers import Marker  # late: a measuring job needs none

    listed = (text.partition(";") for extra in extras for text in needs_of(extra))
    needs = (need for need, _, marker in listed if not marker or Marker(marker).evaluate())
    return shlex.join([python, "-m", "pip", "install", *dict.fromkeys(needs)])


def environment_pins(file: Path) -> list[str]:
    import yaml  # late: a measuring job needs none

    pins: list[str] = yaml.safe_load(file.read_bytes())["dependencies"][-1]["pip"]
    return pins


def needs_of(name: str) -> list[str]:
    """A library needs no extra: its conda file will do."""
    return requirements().get(name) or environment_pins(WORKFLOW_ROOT / "envs" / f"{name}.yaml")


def is_installed(module: str) -> bool:
    try:
        return bool(importlib.util.find_spec(module))
    except ModuleNotFoundError:  # its parent package
        return False


def need_extra(extra: str, module: str, purpose: str, *more_extras: str) -> None:
    if not is_installed(module):
        command = install_command(sys.executable, extra, *more_extras)
        raise BadInput(f"{purpose} needs the extra '{extra}'. Install it with: {command}")
