"""Has uv resolve a clone. What it gives are the packages of a pylock.toml."""

import os
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import tomli_w
from packaging.utils import canonicalize_name

from cellbench.core.spec import Json, digest
from cellbench.suites.custom.commits.needs import (
    Needs,
    Part,
    is_installable,
    is_project,
    read_project,
)
from cellbench.suites.custom.commits.uv import BuildFailed, Uv

LOCK = "pylock.toml"


def packages_in(lock: str) -> list[Json]:
    return list(tomllib.loads(lock).get("packages", []))


def as_lock(packages: Iterable[Json]) -> str:
    return tomli_w.dumps({"lock-version": "1.0", "created-by": "uv", "packages": [*packages]})


def but_for(packages: list[Json], others: list[Json]) -> list[Json]:
    taken = {one["name"] for one in others}
    return [one for one in packages if one["name"] not in taken]


def version_of(package: Json) -> str:
    """One that comes from no index is known by its commit or its hash too."""
    origin = package.get("vcs", {}).get("commit-id") or package.get("archive")
    return "+".join(filter(None, [package.get("version"), origin and digest(origin)[:12]]))


def _foreign_pins(project: Path) -> list[Json]:
    """Of the locks that uv does not read, or a change to one would pass unmeasured."""
    for file in filter(Path.is_file, map(project.joinpath, (LOCK, "poetry.lock", "pdm.lock"))):
        try:
            content = tomllib.loads(file.read_text("utf-8-sig"))
        except ValueError as error:
            raise BuildFailed(f"{file.name} is no TOML ({error}). Mend it.") from None
        entries = content.get("packages") or content.get("package", [])
        return [
            {"name": canonicalize_name(one["name"]), "version": one["version"]}
            for one in entries
            if "version" in one
        ]
    return []


@dataclass(frozen=True)
class Resolver:
    uv: Uv
    python: str
    folder: Path  # which holds the clone, as `tree`
    projects: list[Path]  # in the clone; the first is the main one

    def resolve(self, needs: Needs, preferred: str, *, tells_tools: bool) -> Json:
        """Its `libraries`, its `own` packages, and the `tools` that only the benchmarks need."""
        locked = self._locked()
        parts = {project: needs.parts_of(project) for project in self.projects}
        pins = [*locked, *but_for(packages_in(preferred), locked)]
        # Where there is a lock or an asv config, a requirements.txt is for something else.
        has_list = not locked and (needs.takes_list or not is_installable(self.projects[0]))
        found = self._compile(parts, needs.libraries, pins, has_list=has_list)
        own = {one["name"]: path for one in found if (path := self._place_in_clone(one))}
        libraries = [one for one in found if one["name"] not in own]
        bare = self._compile({}, [], found, has_list=has_list) if tells_tools else found
        return {
            "libraries": as_lock(libraries),
            "tools": as_lock(but_for(libraries, bare)),
            "own": own,
        }

    def _locked(self) -> list[Json]:
        project, tree = self.projects[0], self.folder / "tree"
        folders = (one for one in (project, *project.parents) if one.is_relative_to(tree))
        if not self._members() or not any((one / "uv.lock").is_file() for one in folders):
            return _foreign_pins(project)
        words = ["export", "--frozen", "--all-packages", "--no-emit-local", f"--format={LOCK}"]
        words += [f"--python={self.python}"]
        try:
            return packages_in(self.uv(project, *words, "--all-extras", "--all-groups"))
        except BuildFailed:  # some of them exclude each other
            return packages_in(self.uv(project, *words))

    def _members(self) -> list[Path] | None:
        """All are installed, or an index might supply one that only a library asks for."""
        content = read_project(project := self.projects[0])
        if "project" not in content and "workspace" not in content.get("tool", {}).get("uv", {}):
            return None
        return [*map(Path, self.uv(project, "workspace", "list", "--paths").splitlines())]

    def _compile(
        self,
        parts: dict[Path, list[Part]],
        libraries: list[str],
        pins: list[Json],
        *,
        has_list: bool,
    ) -> list[Json]:
        lines, words, main = [*libraries], [], self.projects[0]
        for project in dict.fromkeys([*self.projects, *(self._members() or ())]):
            own = parts.get(project, [])
            extras = [part.source for part in own if part.kind == "extra"]
            settings = str(project / "pyproject.toml")
            if is_installable(project):
                lines.append(project.as_uri() + (f"[{','.join(extras)}]" if extras else ""))
            elif is_project(project) and "project" in read_project(project):
                words += [settings, *(f"--extra={name}" for name in extras)]
            words += [f"--group={settings}:{p.source}" for p in own if p.kind == "group"]
            words += [part.source for part in own if part.kind == "file"]
            lines += sorted(name for p in own if p.kind == "names" for name in p.libraries)
        if has_list and (main / "requirements.txt").is_file():
            words.append(str(main / "requirements.txt"))
        (needs := self.folder / "needs.txt").write_text("\n".join(lines))
        (lock := self.folder / LOCK).write_text(as_lock(pins))  # uv keeps those of them that fit
        words += [f"--python={self.python}", f"--output-file={lock}"]
        return packages_in(self.uv(main, "pip", "compile", str(needs), *words))

    def _place_in_clone(self, package: Json) -> str | None:
        """A folder outside the clone is built for each side too, as it is today."""
        path = (package.get("directory") or package.get("archive") or {}).get("path")
        if not path or not ("directory" in package or self._is_inside(path)):
            return None
        whole = os.path.normpath(self.folder / path)
        return os.path.relpath(whole, self.folder / "tree") if self._is_inside(path) else whole

    def _is_inside(self, path: str) -> bool:
        return Path(os.path.normpath(self.folder / path)).is_relative_to(self.folder / "tree")
