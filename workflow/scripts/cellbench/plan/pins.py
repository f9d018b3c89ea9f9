"""Whether the lock files agree with each other and with the project."""

import itertools
from pathlib import Path

import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from cellbench.storage.extras import environment_pins, read_requirements


def lock_file_problems(root: Path) -> list[str]:
    constraints = root / "constraints.txt"
    try:
        lines = [
            line.partition("#")[0].strip() for line in constraints.read_text("utf-8").splitlines()
        ]
        pins = {
            canonicalize_name(pin.name): Version(str(pin.specifier).removeprefix("=="))
            for pin in map(Requirement, filter(None, lines))
        }
        wanted = {"pyproject.toml": [*itertools.chain(*read_requirements(root).values())]}
        for file in sorted(root.glob("envs/*.yaml")):
            wanted[f"envs/{file.name}"] = environment_pins(file)
        needs = {file: [*map(Requirement, texts)] for file, texts in wanted.items()}
    except (OSError, ValueError, LookupError, TypeError, yaml.YAMLError) as error:
        return [f"the lock files in {root} cannot be read ({error}). Restore them from git."]
    return [
        f"{constraints} does not pin a version that fits '{requirement}' in {file}. "
        "Make them agree."
        for file, listed in needs.items()
        for requirement in dict.fromkeys(listed)
        if not _agrees(requirement, pins.get(canonicalize_name(requirement.name)), file)
    ]


def _agrees(requirement: Requirement, pin: Version | None, file: str) -> bool:
    """A conda file may be the only one to pin a library."""
    if pin is None:
        return file.startswith("envs/") and [s.operator for s in requirement.specifier] == ["=="]
    return requirement.specifier.contains(pin)
