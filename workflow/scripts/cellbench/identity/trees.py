"""The commit and state of git working trees. It only ever reads them."""

import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

COMMIT_FILE = ".source-commit"  # in a source archive, in place of .git


@dataclass(frozen=True)
class Tree:
    path: str
    commit: str | None
    state: str  # clean, dirty, unknown, or none outside any repository
    detail: str = ""

    @property
    def objection(self) -> str | None:
        """Why a cell measured from this tree is diagnostic."""
        if self.state == "dirty":
            return f"dirty tree: {self.path} has uncommitted changes ({self.detail})"
        if self.state == "unknown":
            return f"the state of the tree {self.path} is unknown ({self.detail})"
        return None


def read_trees(folders: Iterable[Path], results: Path) -> list[Tree]:
    """One entry for each repository that holds a folder. What a run writes does not count."""
    tops = {_top(folder.resolve()) or folder.resolve(): None for folder in folders}
    return [read_tree(top, results) for top in tops]


def unignored_files(folder: Path) -> list[Path]:
    """The files below a folder that git tracks or would add. Empty outside a repository."""
    try:
        git = run_git(folder, ["ls-files", "--cached", "--others", "--exclude-standard", "-z"])
    except OSError:
        return []
    return [folder / name for name in os.fsdecode(git.stdout).split("\0") if name]


def outside_a_git_hook() -> dict[str, str]:
    """The environment without GIT_DIR and its kin, which point every query at one repository."""
    redirections = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    return {name: value for name, value in os.environ.items() if name not in redirections}


def run_git(
    folder: Path, words: Iterable[str], env: dict[str, str] | None = None
) -> "subprocess.CompletedProcess[bytes]":
    """With the features off by which even a query writes to the repository."""
    command = ["git", "--no-optional-locks", "-c", "core.splitIndex=false"]
    command += ["-c", "core.fsmonitor=false", "-C", str(folder), *words]
    variables = outside_a_git_hook() | (env or {})
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, env=variables)


def complaint(git: "subprocess.CompletedProcess[bytes]") -> str:
    return git.stderr.decode(errors="replace").strip().partition("\n")[0]


def _top(folder: Path) -> Path | None:
    marks = (path / name for path in (folder, *folder.parents) for name in (".git", COMMIT_FILE))
    return next((mark.parent for mark in marks if mark.exists()), None)


def read_tree(top: Path, results: Path) -> Tree:
    """Of this very folder, and not of a repository around it."""
    results = results.resolve()
    if not (top / ".git").exists():
        if (top / COMMIT_FILE).is_file():
            return Tree(str(top), (top / COMMIT_FILE).read_text().strip(), "clean", "an archive")
        return Tree(str(top), None, "none")
    command = ["status", "--porcelain=v2"]
    command += ["--branch", "--no-renames", "--untracked-files=normal", "-z", "--", "."]
    command.append(":(exclude,glob)**/.snakemake/**")
    if top in results.parents:
        command.append(f":(exclude,literal){results.relative_to(top)}")
    try:
        git = run_git(top, command)
    except OSError as error:
        return Tree(str(top), None, "unknown", f"git cannot be run: {error.strerror}")
    if git.returncode:
        return Tree(str(top), None, "unknown", complaint(git))
    entries = [entry for entry in git.stdout.decode(errors="replace").split("\0") if entry]
    commit = next(entry.split()[2] for entry in entries if entry.startswith("# branch.oid"))
    fields_before_path = {"1": 8, "u": 10, "?": 1}
    changed = [e.split(" ", fields_before_path[e[0]])[-1] for e in entries if e[0] != "#"]
    more = f" and {len(changed) - 3} more" if len(changed) > 3 else ""
    return Tree(
        path=str(top),
        commit=None if commit == "(initial)" else commit,
        state="dirty" if changed else "clean",
        detail=", ".join(changed[:3]) + more,
    )
