"""`cellbench init`: a project folder for an installed cellbench."""

import shlex
import sys
from pathlib import Path

import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.core.atomic import create_file
from cellbench.core.errors import BadInput
from cellbench.core.extras import install_command, is_installed
from cellbench.core.layers import DEFAULTS_FILE, PROJECT_FILE, PROJECT_MARK
from cellbench.suites.augment.libraries import LIBRARIES

_SNAKEFILE = """\
# The rules are those of the installed cellbench. The settings are in config/config.yaml.
from cellbench import WORKFLOW_ROOT

workflow.include(str(WORKFLOW_ROOT / "Snakefile"), overwrite_default_target=True)
"""
_CONFIG = """\
# This project's settings: only what differs from cellbench's defaults.
# A file given with --configfile, such as the presets beside this one, goes on top.

rgb:
  data: sample  # or a folder of your own images
"""
_MARK = "This folder is a cellbench project, so its config/config.yaml is always read.\n"
_IGNORED = ".snakemake/\n/.venv/\n/results*/\n__pycache__/\n"
_COPIED = ("config/*.yaml", "config/hlo/*", "profiles/*/*", "examples/**/*")


def init(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Name a folder.")
    if not (folder / PROJECT_MARK).exists():
        for name in ("Snakefile", PROJECT_FILE):
            if (folder / name).exists():
                raise BadInput(f"{folder / name} belongs to another workflow. Name a new folder.")
    implementations = _installed_implementations()
    listed = f"  implementations: [{', '.join(implementations)}]\n" if implementations else ""
    copied = (file for pattern in _COPIED for file in sorted(WORKFLOW_ROOT.glob(pattern)))
    files = {
        PROJECT_MARK: _MARK.encode(),
        **{
            file.relative_to(WORKFLOW_ROOT): file.read_bytes()
            for file in copied
            if file.is_file() and file.suffix != ".pyc"
        },
        Path("Snakefile"): _SNAKEFILE.encode(),
        Path(".gitignore"): _IGNORED.encode(),
        PROJECT_FILE: (_CONFIG + listed).encode(),
    }
    for name, content in files.items():
        try:
            create_file(folder / name, content)
        except FileExistsError:
            if (folder / name).read_bytes() != content:
                print(f"Kept your {folder / name}")
    print(f"Made a project in {folder}. Its settings are in {folder / PROJECT_FILE}.")
    if not implementations:
        command = install_command(sys.executable, "torchvision")
        print(f"No image library is installed. To measure one, list it there after: {command}")
    print(f"Next: cd {shlex.quote(str(folder))} && snakemake --cores 1")


def _installed_implementations() -> list[str]:
    """The usual ones first."""
    installed = [
        name
        for name, library in LIBRARIES.items()
        if all(map(is_installed, ("torch", *library.imports)))
    ]
    usual = yaml.safe_load(DEFAULTS_FILE.read_bytes())["rgb"]["implementations"]
    return [name for name in usual if name in installed] + [
        name for name in installed if name not in usual
    ]
