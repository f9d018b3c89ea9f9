"""`cellbench init`: a project folder for an installed cellbench."""

import shlex
from pathlib import Path

from cellbench import WORKFLOW_ROOT
from cellbench.config.layers import PROJECT_FILE, project_mark
from cellbench.core.errors import BadInput
from cellbench.plan.suites import registry
from cellbench.storage.atomic import create_file

_SNAKEFILE = """\
# The rules are those of the installed cellbench. The settings are in config/config.yaml.
from cellbench import WORKFLOW_ROOT

workflow.include(str(WORKFLOW_ROOT / "Snakefile"), overwrite_default_target=True)
"""
_CONFIG = """\
# This project's settings: only what differs from cellbench's defaults.
# A file given with --configfile, such as the presets beside this one, goes on top.

"""
_MARK = "This folder is a cellbench project, so its config/config.yaml is always read.\n"
_IGNORED = ".snakemake/\n/.venv/\n/results*/\n__pycache__/\n"
_COPIED = ("config/*.yaml", "config/*/*", "profiles/*/*", "examples/**/*")


def init(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file. Name a folder.")
    if not project_mark(folder).exists():
        for name in ("Snakefile", PROJECT_FILE):
            if (folder / name).exists():
                raise BadInput(f"{folder / name} belongs to another workflow. Name a new folder.")
    starters = [suite.starter() for suite in registry().suites.values() if suite.starter]
    copied = (file for pattern in _COPIED for file in sorted(WORKFLOW_ROOT.glob(pattern)))
    files = {
        project_mark(folder).relative_to(folder): _MARK.encode(),
        **{
            file.relative_to(WORKFLOW_ROOT): file.read_bytes()
            for file in copied
            if file.is_file() and file.suffix != ".pyc" and file.parent.name != "recipes"
        },
        Path("Snakefile"): _SNAKEFILE.encode(),
        Path(".gitignore"): _IGNORED.encode(),
        PROJECT_FILE: (_CONFIG + "".join(lines for lines, _ in starters)).encode(),
    }
    for name, content in files.items():
        try:
            create_file(folder / name, content)
        except FileExistsError:
            if (folder / name).read_bytes() != content:
                print(f"Kept your {folder / name}")
    print(f"Made a project in {folder}. Its settings are in {folder / PROJECT_FILE}.")
    print(*(f"{remark}\n" for _, remark in starters if remark), sep="", end="")
    print(f"Next: cd {shlex.quote(str(folder))} && snakemake --cores 1")
