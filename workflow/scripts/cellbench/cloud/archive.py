"""The source archive that a VM gets: the user's commit, and the cellbench that launches."""

import io
import shlex
import tarfile
from collections.abc import Iterator
from pathlib import Path

from cellbench import PACKAGE_ROOT, WORKFLOW_ROOT
from cellbench.core.errors import CellbenchError
from cellbench.identity.trees import COMMIT_FILE, Tree, run_git

_WORKFLOW_PARTS = (
    "Snakefile",
    "constraints.txt",
    "pyproject.toml",
    "config",
    "envs",
    "profiles",
    "rules",
)


def source_archive(project: Tree, cellbench: Tree, requirements: list[str]) -> bytes:
    """A .tar.gz with project/, cellbench/ (laid out as a clone) and requirements.txt."""
    git = run_git(Path(project.path), ["archive", "--prefix=project/", str(project.commit)])
    if git.returncode:
        command = shlex.join(git.args)
        raise CellbenchError(f"{command} failed: {git.stderr.decode(errors='replace')}")
    texts = {
        "requirements.txt": "\n".join(requirements),
        f"project/{COMMIT_FILE}": project.commit,
        f"cellbench/{COMMIT_FILE}": cellbench.commit,
    }
    packed = io.BytesIO()
    with (
        tarfile.open(fileobj=packed, mode="w:gz") as archive,
        tarfile.open(fileobj=io.BytesIO(git.stdout)) as committed,
    ):
        for member in committed:
            archive.addfile(member, committed.extractfile(member) if member.isfile() else None)
        for name, file in _own_files():
            archive.add(file, f"cellbench/{name}")
        for text_name, text in texts.items():
            if text:
                member = tarfile.TarInfo(text_name)
                member.size = len(content := f"{text}\n".encode())
                archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _own_files() -> Iterator[tuple[Path, Path]]:
    parts = {Path(name): WORKFLOW_ROOT / name for name in _WORKFLOW_PARTS}
    for path in PACKAGE_ROOT.iterdir():
        if path != WORKFLOW_ROOT:
            parts[Path("workflow", "scripts", "cellbench", path.name)] = path
    for name, top in parts.items():
        for file in sorted(top.rglob("*")) if top.is_dir() else [top]:
            if file.is_file() and file.suffix != ".pyc":
                yield name / file.relative_to(top), file
