"""Reads the user's git repository. Nothing here writes to it."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.core.errors import BadInput
from cellbench.core.spec import digest, hash_file
from cellbench.identity.trees import complaint, run_git
from cellbench.storage.marks import names_in, remove

WORKING_TREE = "."
_SUBMODULE = "160000"
_DEEPEN = "This clone is shallow: run git fetch --unshallow, or set fetch-depth: 0."
# Given a file's name, hash and mode, it may put a copy that it has at the target. Whether it did.
Lend = Callable[[str, str, int, Path], bool]


class GitFailed(Exception):
    """With git's own first line."""


def git(folder: Path, *words: str, env: dict[str, str] | None = None) -> str:
    try:
        done = run_git(folder, words, env)
    except FileNotFoundError:
        raise BadInput("git is not installed. Install it.") from None
    if done.returncode:
        raise GitFailed(complaint(done))
    return os.fsdecode(done.stdout)


def content_of(path: Path) -> str:
    return f"link to {path.readlink()}" if path.is_symlink() else hash_file(path)


@dataclass(frozen=True)
class Snapshot:
    id: str  # of its content
    commit: str | None  # none for a working tree with changes
    title: str
    hashes: dict[str, str] = field(default_factory=dict, repr=False)  # of a working tree's files


@dataclass(frozen=True)
class Repository:
    top: Path

    @classmethod
    def around(cls, folder: Path) -> "Repository":
        try:
            return cls(Path(git(folder, "rev-parse", "--show-toplevel").removesuffix("\n")))
        except GitFailed as error:
            raise BadInput(
                f"{folder} is in no git repository ({error}). Run it in yours."
            ) from None

    def snapshot(self, ref: str, ignored: list[Path]) -> Snapshot:
        """`ignored` are cellbench's own folders."""
        if ref != WORKING_TREE:
            commit = self.resolve(ref)
            return Snapshot(commit, commit, ref if not commit.startswith(ref) else commit[:12])
        paths = {name: self.top / name for name in self.working_files(ignored)}
        hashes = {name: content_of(path) for name, path in paths.items()}
        marks = {name: [hashes[name], os.access(path, os.X_OK)] for name, path in paths.items()}
        return Snapshot(digest(marks), None, "the working tree", hashes)

    def resolve(self, ref: str) -> str:
        try:
            return git(
                self.top,
                "rev-parse",
                "--verify",
                "--quiet",
                "--end-of-options",
                f"{ref}^{{commit}}",
            ).strip()
        except GitFailed:
            remedy = f"Check its name. If it is only on a remote, fetch it, or write origin/{ref}."
            remedy = _DEEPEN if self._is_shallow else remedy
            raise BadInput(f"{self.top} has no commit {ref!r}. {remedy}") from None

    def fork_point(self, ref: str) -> str:
        """The last commit that HEAD shares with it."""
        try:
            return git(self.top, "merge-base", self.resolve(ref), self.resolve("HEAD")).strip()
        except GitFailed:
            remedy = _DEEPEN if self._is_shallow else f"To take it as it is, write: {ref} ."
            raise BadInput(f"{ref} and HEAD share no commit. {remedy}") from None

    @property
    def _is_shallow(self) -> bool:
        return git(self.top, "rev-parse", "--is-shallow-repository").strip() == "true"

    def is_dirty(self, ignored: list[Path]) -> bool:
        changed = git(
            self.top, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all"
        ).split("\0")
        return any(entry and not self._is_ignored(entry[3:], ignored) for entry in changed)

    def line(self, good: str, bad: str) -> list[str]:
        """The commits after the good one, oldest first, along first parents."""
        try:
            git(self.top, "merge-base", "--is-ancestor", good, bad)
        except GitFailed:
            remedy = _DEEPEN if self._is_shallow else "Give the older one first."
            raise BadInput(f"{good[:12]} is no ancestor of {bad[:12]}. {remedy}") from None
        return git(self.top, "rev-list", "--first-parent", "--reverse", f"{good}..{bad}").split()

    def subject(self, commit: str) -> str:
        return git(self.top, "log", "-1", "--no-show-signature", "--format=%s", commit).strip()

    def working_files(self, ignored: list[Path]) -> list[str]:
        """Those that git tracks or would add, in submodules too."""
        return sorted({name for name in self._files() if not self._is_ignored(name, ignored)})

    def _files(self) -> Iterator[str]:
        for name in filter(
            None,
            git(self.top, "ls-files", "-z", "--cached", "--others", "--exclude-standard").split(
                "\0"
            ),
        ):
            path = self.top / name
            if path.is_symlink() or path.is_file():
                yield name
            elif (path / ".git").exists():
                yield from (f"{name.rstrip('/')}/{inner}" for inner in Repository(path)._files())

    def _is_ignored(self, name: str, ignored: list[Path]) -> bool:
        is_litter = {"__pycache__", ".snakemake", ".cellbench"} & {*name.split("/")}
        return bool(is_litter) or any(map((self.top / name).is_relative_to, ignored))

    def copy(self, hashes: dict[str, str], destination: Path, lend: Lend) -> None:
        """From the working tree. Its own files are never linked, as a write would reach them."""
        for name, content in hashes.items():
            source, target = self.top / name, destination / name
            for folder in reversed(Path(name).parents[:-1]):
                if (destination / folder).is_symlink():  # a commit's, which may lead anywhere
                    (destination / folder).unlink()
                (destination / folder).mkdir(0o700, exist_ok=True)
            remove(target)
            if lend(name, content, source.lstat().st_mode, target):
                continue
            shutil.copy(source, target, follow_symlinks=False)
            if not target.is_symlink() and hash_file(target) != content:
                raise BadInput(f"{source} changed while it was copied. Run the command again.")
        self._keep_links_inside(destination, hashes)

    def _keep_links_inside(self, destination: Path, names: Iterable[str]) -> None:
        """One that names a file of the repository by its whole path would lead to the user's."""
        for link in filter(Path.is_symlink, map(destination.joinpath, names)):
            if (target := link.readlink()).is_relative_to(self.top):
                own = destination / target.relative_to(self.top)
                if own != link and own.exists():
                    link.unlink()
                    link.symlink_to(os.path.relpath(own, link.parent))

    def export(self, snapshot: Snapshot, destination: Path, lend: Lend) -> None:
        destination.mkdir(parents=True, exist_ok=True)
        if snapshot.commit:
            self._export(snapshot.commit, destination)
            self._keep_links_inside(destination, names_in(destination))
        else:
            self.copy(snapshot.hashes, destination, lend)

    def clone(self, snapshot: Snapshot, destination: Path, lend: Lend) -> None:
        """With its history and tags, from which builds take their version and their data.

        It borrows the objects. `git clone` cannot do that for a shallow or a partial clone.
        """
        self.export(snapshot, destination, lend)
        words = ["--show-object-format", "--path-format=absolute", "--git-common-dir"]
        hashing, common = git(self.top, "rev-parse", *words).splitlines()
        git(destination, "init", "--quiet", "--template=", f"--object-format={hashing}")
        tags = git(self.top, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags")
        files = {
            "objects/info/alternates": f"{common}/objects\n",
            "packed-refs": tags,
            "HEAD": f"{snapshot.commit or self.resolve('HEAD')}\n",
        }
        if (shallow := Path(common, "shallow")).exists():
            files["shallow"] = shallow.read_text()
        for name, text in files.items():
            (destination / ".git" / name).write_bytes(os.fsencode(text))
        git(destination, "read-tree", "HEAD")
        if not snapshot.commit:
            git(destination, "add", "--all", "--intent-to-add")

    def _export(self, commit: str, destination: Path) -> None:
        """Through an index of its own. `git archive` would drop what is marked export-ignore."""
        with tempfile.TemporaryDirectory() as folder:
            env = {"GIT_INDEX_FILE": f"{folder}/index"}
            git(
                self.top,
                "-c",
                "core.sparseCheckout=false",
                "read-tree",
                "--no-recurse-submodules",
                commit,
                env=env,
            )
            git(self.top, "checkout-index", "--all", f"--prefix={destination}/", env=env)
        for entry in filter(None, git(self.top, "ls-tree", "-r", "-z", commit).split("\0")):
            facts, _, name = entry.partition("\t")
            mode, _, inner = facts.split()
            if mode == _SUBMODULE and not self._is_left_out(name):
                try:
                    if not (self.top / name / ".git").exists():
                        raise GitFailed
                    Repository(self.top / name)._export(inner, destination / name)
                except GitFailed:
                    raise BadInput(
                        f"{commit[:12]} needs {inner[:12]} of the submodule {name}. "
                        "Run git submodule update --init --recursive, and git fetch in it."
                    ) from None

    def _is_left_out(self, submodule: str) -> bool:
        """One that the user has not checked out is missing on every side alike."""
        return (folder := self.top / submodule).is_dir() and not any(folder.iterdir())
