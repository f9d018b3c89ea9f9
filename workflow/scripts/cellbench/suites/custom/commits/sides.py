"""The built commits of one config. Each is worked out once in a run."""

import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from packaging.utils import canonicalize_name

from cellbench.config.implementation import Implementation
from cellbench.config.shared import Config
from cellbench.core.errors import BadInput, say, suggest
from cellbench.core.spec import Json
from cellbench.suites.custom.asv_config import configs_near
from cellbench.suites.custom.commits import needs
from cellbench.suites.custom.commits.builder import Builder, Side
from cellbench.suites.custom.commits.overlay import overlay_of
from cellbench.suites.custom.commits.pythons import choose_python
from cellbench.suites.custom.commits.repository import WORKING_TREE, Repository, content_of
from cellbench.suites.custom.discovery import SuiteFile

_HELPER = re.compile(r"(?!test_|conftest\.).*(?<!_test)\.py")


class GitEntry(Implementation):
    git: str | None = None  # a branch, tag or commit, or . for the working tree

    def ignored_keys(self) -> dict[str, str]:
        own = dict.fromkeys(("python", "conda", "source"), "an entry with git") if self.git else {}
        return super().ignored_keys() | own


@dataclass(frozen=True)
class Wishes:
    """What the user has chosen, where the project leaves it open."""

    python: str | None
    groups: list[str]
    requirements: list[str]


class Sides:
    def __init__(
        self,
        config: Config,
        refs: list[str],
        suites: list[SuiteFile],
        functions: list[Path],
        wishes: Wishes,
    ) -> None:
        self.repository = Repository.around(Path.cwd())
        top, shared, locate = self.repository.top, config.shared, config.layers.locate
        self.ignored = own_folders(config, top)
        self._within = str(Path.cwd().relative_to(top))
        snapshots = {ref: self.repository.snapshot(ref, self.ignored) for ref in refs}
        working = snapshots.get(WORKING_TREE) or self.repository.snapshot(".", self.ignored)
        self._head = self.repository.resolve("HEAD")
        self._is_dirty = self.repository.is_dirty(self.ignored)

        files = [path.resolve() for path in (*(Path(one.file) for one in suites), *functions)]
        inside = [file for file in files if file.is_relative_to(top) and file.is_file()]
        homes = {Path(one.home).resolve() for one in suites if one.kind == "asv"}
        asv = [one for one in configs_near(files) if one.home in homes]
        projects = _projects(top, [top / one.project for one in asv if one.project], inside)
        names = {str(one.relative_to(top)): needs.name_of_project(one) for one in projects}
        self._named = named = [str(file.relative_to(top)) for file in inside]
        asv_homes = [Path(os.path.relpath(one.home, top)) for one in asv]
        laid_over = sorted({*overlay_of([*working.hashes], named, names, asv_homes), *named})
        self._overlay = {n: working.hashes.get(n) or content_of(top / n) for n in laid_over}
        self.variables = {k: v for one in asv for k, v in one.variables.items()}

        _check_groups(wishes.groups, projects, locate(("custom", "groups")))
        code = [*files, *(top / name for name in laid_over if Path(name).name == "conftest.py")]
        python = choose_python(projects[0], wishes.python, locate(("custom", "python")))
        titles = " and ".join(one.title for one in snapshots.values())
        say(f"Setting up {titles}, on Python {python.version}.")
        self._builder = Builder(
            self.repository,
            [*names],
            shared.cache.absolute() / "commits",
            python,
            needs.needs_of(projects[0], suites, code, asv, wishes.groups, wishes.requirements),
            {k: v for one in asv for k, v in one.build_variables.items()},
        )
        self._working = self._builder.resolve(working, None)
        with ThreadPoolExecutor() as pool:
            built = pool.map(
                lambda one: self._builder.side(one, self._working, self._overlay),
                snapshots.values(),
            )
            self._built = dict(zip(snapshots, built, strict=True))
        self._untouched: dict[str, Side] = {}

    def __getitem__(self, ref: str) -> Side:
        """With the working tree's benchmarks."""
        if ref not in self._built:
            snapshot = self.repository.snapshot(ref, self.ignored)
            self._built[ref] = self._builder.side(snapshot, self._working, self._overlay)
        return self._built[ref]

    def untouched(self, ref: str) -> Side:
        """With the benchmarks that it has itself."""
        if (side := self[ref]).is_altered and ref not in self._untouched:
            self._untouched[ref] = self._builder.side(side.snapshot, self._working, {})
        return self._untouched.get(ref, side)

    def has_other(self, ref: str, file: str, function: str) -> bool:
        """Whether the commit has this function, in a file that differs from today's."""
        own, laid = (Path(self.copy_of(side, file)) for side in (self.untouched(ref), self[ref]))
        code = own.read_bytes() if own.is_file() and own != laid else b""
        return bool(re.search(rb"\b%b\b" % function.encode(), code))

    def compared(self, before: str, after: str) -> Json:
        """The two by name, and what else sets them apart."""
        old, new = self[before].dependencies, self[after].dependencies
        changes = ", ".join(
            f"{name} {old.get(name, 'none')} → {new.get(name, 'none')}"
            for name in sorted({*old, *new})
            if old.get(name) != new.get(name)
        )
        remarks = [f"Their libraries differ: {changes}."] if changes else []
        helpers = [name for name in self[before].replaced if _HELPER.fullmatch(Path(name).name)]
        if helpers := [name for name in helpers if name not in self._named]:
            more = f" and {len(helpers) - 3} more" if helpers[3:] else ""
            remarks.append(
                f"Both sides run today's {', '.join(helpers[:3])}{more}, as a part of the "
                "benchmarks. So that change is not compared."
            )
        names = {"before": self._name(before), "after": self._name(after)}
        if names["before"] == names["after"]:
            remarks.append("Both sides are the same code.")
        return {**names, "remarks": remarks}

    def commit_of(self, ref: str) -> str:
        return self[ref].snapshot.commit or self._head

    def _name(self, ref: str) -> str:
        commit = self.commit_of(ref)
        text = f"{commit[:12]} ({self.repository.subject(commit)})"
        return f"the working tree on {text}" if ref == WORKING_TREE and self._is_dirty else text

    def commit_line(self, good: str, bad: str) -> list[str]:
        """From the good commit on. A working tree with changes comes after its last commit."""
        first, last = map(self.commit_of, (good, bad))
        return [
            first,
            *self.repository.line(first, last),
            *([WORKING_TREE] if bad == WORKING_TREE and self._is_dirty else []),
        ]

    def copy_of(self, side: Side, file: str) -> str:
        """A file outside the repository is the same for every side."""
        path, top = Path(file).resolve(), self.repository.top
        return str(Path(side.root, path.relative_to(top)) if path.is_relative_to(top) else path)

    def folder_of(self, side: Side) -> Path:
        """Its copy of the working folder."""
        return Path(os.path.normpath(Path(side.root, self._within)))

    def describe(self, side: Side) -> Json:
        """For its measuring process."""
        project = Path(side.root, self._builder.projects[0])
        return {
            "folder": str(self.folder_of(side)),
            "search_path": [] if side.main_packages else [str(project), str(project / "src")],
            "homes": [str(Path(side.python).parents[1]), side.root],
            "packages": side.packages,
            "binaries": side.binaries,
            "listing": str(Path(side.root).with_name("files")),
            "scratch": str(Path(side.root).with_name("scratch")),  # the next run deletes it
        }


def own_folders(config: Config, top: Path) -> list[Path]:
    """cellbench's, which hold nothing of the user's code."""
    own = (config.shared.results.root, config.shared.cache, config.shared.cache / "commits")
    return [path for path in map(Path.resolve, own) if not top.is_relative_to(path)]


def _projects(top: Path, configured: list[Path], files: list[Path]) -> list[Path]:
    """That of the working folder, and those that hold benchmarks."""

    def nearest(folders: Iterable[Path]) -> Path | None:
        return next((f for f in folders if f.is_relative_to(top) and needs.is_project(f)), None)

    starts = dict.fromkeys([*configured, Path.cwd(), *(file.parent for file in files)])
    found = (nearest([start, *start.parents]) for start in starts)
    return list(dict.fromkeys(filter(None, found))) or [top]


def _check_groups(groups: list[str], projects: list[Path], place: str) -> None:
    known = [part.name for project in projects for part in needs.offered_by(project)]
    for name in () if needs.has_hidden_extras(projects[0]) else groups:
        if canonicalize_name(name) not in known:
            raise BadInput(
                f"{place}: the project has no group, extra or requirements file named {name}. "
                f"{suggest(name, known)}"
            )
