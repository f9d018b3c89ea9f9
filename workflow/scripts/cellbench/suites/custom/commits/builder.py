"""Builds a commit in the cache: its wheels, its environment, and a folder to run benchmarks in."""

import os
import re
import shutil
import threading
import zipfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from cellbench.core.errors import say
from cellbench.core.spec import Json, digest, hash_file
from cellbench.storage.cache import log_of
from cellbench.storage.marks import names_in, remove
from cellbench.suites.custom.commits import entries, versions
from cellbench.suites.custom.commits.needs import Needs
from cellbench.suites.custom.commits.overlay import holds_benchmarks
from cellbench.suites.custom.commits.pythons import Python
from cellbench.suites.custom.commits.repository import Lend, Repository, Snapshot, content_of
from cellbench.suites.custom.commits.uv import Uv
from cellbench.suites.custom.discovery import BENCH_FOLDER

_CODE_FOLDERS = ("", "src", "lib", "python")
_BENCH_FILE = re.compile(r"(test_|bench).*|.*_(test|bench\w*)\.py|conftest\.py")
_installing = threading.Lock()  # so that the second side finds the first one's binaries to share


@dataclass(frozen=True)
class Side:
    snapshot: Snapshot
    python: str
    root: str  # a copy of the repository, in which the benchmarks run
    packages: list[str]
    main_packages: list[str]  # those that the main project installs; with none, it lies in the copy
    binaries: list[str]
    dependencies: dict[str, str]
    benchmarks: str  # the digest of the files that are laid over it
    is_altered: bool  # by those files
    replaced: list[str]  # those of them that it has in another version


@dataclass(frozen=True)
class Builder:
    repository: Repository
    projects: list[str]  # their folders within the repository, the main one first
    cache: Path
    python: Python
    needs: Needs
    variables: dict[str, str] = field(default_factory=dict)

    def resolve(self, snapshot: Snapshot, working: Json | None) -> Json:
        """Given what the working tree has resolved to, whose versions it prefers."""
        preferred = working["libraries"] if working else ""

        def make(folder: Path) -> Json:
            self.repository.clone(snapshot, tree := folder / "tree", self._lender(snapshot))
            # An old commit may lack a project's folder.
            projects = [tree / one for one in self.projects if (tree / one).is_dir()] or [tree]
            uv = self._uv(folder, snapshot)
            resolver = versions.Resolver(uv, self.python.path, folder, projects)
            found = resolver.resolve(self.needs, preferred, tells_tools=not working)
            remove(tree)
            top, own = self.repository.top, found["own"]
            for name in (name for name in own if Path(own[name]).is_relative_to(top)):
                own[name] = os.path.relpath(own[name], top)  # named by its whole path
            return found

        key = [*self._key(snapshot), asdict(self.needs), preferred]
        return entries.ensure(self.cache, "versions", key, make)[1]

    def side(self, snapshot: Snapshot, working: Json, overlay: dict[str, str]) -> Side:
        resolved = self.resolve(snapshot, working) if snapshot.commit else working
        folder, built = self._wheels(snapshot, own := resolved["own"])
        wheels = {own[name]: folder / one["file"] for name, one in built.items()}
        packages = {own[name]: one["packages"] for name, one in built.items()}
        run, laid = entries.ensure(
            self.cache,
            "run",
            [folder.name, overlay],
            lambda run: self._lay_out(run, snapshot, wheels, packages, overlay),
            line=self._line(snapshot) if overlay or not snapshot.commit else None,
        )
        libraries = versions.packages_in(resolved["libraries"])
        taken = [*libraries, *({"name": name} for name in own)]
        libraries += versions.but_for(versions.packages_in(working["tools"]), taken)
        pins = dict(sorted((one["name"], versions.version_of(one)) for one in libraries))
        project = run / "tree" / self.projects[0]
        with _installing:
            environment, _ = entries.ensure(
                self.cache,
                "environment",
                [asdict(self.python), pins, folder.name if wheels else ""],
                lambda new: self._install(new, snapshot, project, libraries, pins, wheels),
                line=pins,
                keeps_bytecode=True,
            )
        plain = [] if self.projects[0] in packages else _plain_packages(project)
        return Side(
            snapshot,
            str(environment / "venv/bin/python"),
            str(run / "tree"),
            sorted({*plain, *(name for names in packages.values() for name in names)}),
            packages.get(self.projects[0], []),
            [name for one in built.values() for name in one["binaries"]],
            pins,
            digest(overlay),
            laid["is_altered"],
            laid["replaced"],
        )

    def _key(self, snapshot: Snapshot) -> list[object]:
        return [snapshot.id, self.projects, asdict(self.python), self.variables]

    def _line(self, snapshot: Snapshot) -> str:
        """Two sides never share a file of their trees, since a benchmark may write to it."""
        return snapshot.commit or str(self.repository.top)

    def _lender(self, snapshot: Snapshot) -> Lend:
        earlier = entries.latest(self.cache, "run", self._line(snapshot))
        return lambda name, *file: earlier.lend(f"tree/{name}", *file)

    def _uv(self, folder: Path, snapshot: Snapshot) -> Uv:
        ceiling = {"GIT_CEILING_DIRECTORIES": str(self.cache)}
        return Uv(snapshot.title, log_of(folder), self.variables | ceiling)

    def _wheels(self, snapshot: Snapshot, own: dict[str, str]) -> tuple[Path, Json]:
        """By name, of the project and of all else that uv takes from its repository."""

        def build(folder: Path) -> Json:
            if not own:
                return {}
            say(f"Building {snapshot.title}: {', '.join(own)}")
            self.repository.clone(snapshot, tree := folder / "tree", self._lender(snapshot))
            uv, built = self._uv(folder, snapshot), {}
            for name, place in own.items():
                (out := folder / f"wheel-{name}").mkdir()
                if place.endswith(".whl"):
                    shutil.copy(tree / place, out)
                else:
                    words = [f"--python={self.python.path}", f"--out-dir={out}"]
                    home = tree / place if (tree / place).is_dir() else tree
                    uv(home, "build", "--wheel", *words, str(tree / place))
                wheel = next(out.glob("*.whl"))
                built[name] = {"file": str(wheel.relative_to(folder)), **_read_wheel(wheel, name)}
            remove(tree)
            return built

        return entries.ensure(self.cache, "build", [*self._key(snapshot), own], build)

    def _install(
        self,
        folder: Path,
        snapshot: Snapshot,
        project: Path,
        libraries: list[Json],
        pins: dict[str, str],
        wheels: dict[str, Path],
    ) -> Json:
        """uv would link files from its own cache, through which a write reaches the user's."""
        uv = self._uv(folder, snapshot)
        uv(folder, "venv", "--no-project", f"--python={self.python.path}", "venv")
        words = ["pip", "install", "--python=venv/bin/python", "--link-mode=copy"]
        if libraries:
            (folder / versions.LOCK).write_text(versions.as_lock(libraries))
            settings = [f"--project={project}"] if project.is_dir() else []  # for its indexes
            uv(folder, *words, *settings, "-r", versions.LOCK)
            earlier = entries.latest(self.cache, "environment", pins)
            for name in earlier.marks:  # these are most of the bytes, and nothing writes to them
                if ".so" in (file := folder / name).suffixes and file.is_file():
                    earlier.lend(name, hash_file(file), file.lstat().st_mode, file)
        if wheels:  # the user's code stays out of uv's cache, which others may read
            uv(folder, *words, "--no-config", "--no-deps", "--no-cache", *map(str, wheels.values()))
        return {}

    def _lay_out(
        self,
        run: Path,
        snapshot: Snapshot,
        wheels: dict[str, Path],
        packages: dict[str, list[str]],
        overlay: dict[str, str],
    ) -> Json:
        self.repository.export(snapshot, tree := run / "tree", lend := self._lender(snapshot))
        names = [name for name in names_in(tree) if not (tree / name).is_dir()]
        (run / "files").write_text("\0".join({*names, *overlay}), "utf-8", "surrogateescape")
        replaced = sorted(n for n in overlay.keys() & names if content_of(tree / n) != overlay[n])
        for place, wheel in wheels.items():
            for home in (tree / place / folder for folder in _CODE_FOLDERS):
                if home.resolve().is_relative_to(tree.resolve()):  # a link may lead to the user's
                    _replace_by_built(home, packages[place], wheel)
        self.repository.copy(overlay, tree, lend)
        return {"is_altered": bool(replaced or overlay.keys() - names), "replaced": replaced}


def _replace_by_built(home: Path, packages: list[str], wheel: Path) -> None:
    """This copy may come first on the path, and its source lacks what a build makes."""
    present = {path.name for name in packages for path in (home / name, home / f"{name}.py")}
    present = {name for name in present if (home / name).exists()}
    with zipfile.ZipFile(wheel) as archive:
        for name in present:
            remove(home / name)
        for member in archive.infolist():
            if member.filename.partition("/")[0] in present:
                Path(archive.extract(member, home)).chmod(0o700)


def _read_wheel(wheel: Path, project_name: str) -> Json:
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    code = (name for name in names if name.endswith((".py", ".so")) and ".data/" not in name)
    tops = {name.split("/")[0].partition(".")[0] for name in code}
    return {
        "packages": sorted(
            top for top in tops if top.isidentifier() and not holds_benchmarks(top, [project_name])
        ),
        "binaries": [Path(name).name for name in names if ".so" in Path(name).name],
    }


def _plain_packages(project: Path) -> list[str]:
    """Of a project that is not installed, but imported from where it lies."""
    paths = [path for folder in (project, project / "src") for path in folder.glob("[!._]*")]
    names = {p.stem for p in paths if p.suffix == ".py" or (p / "__init__.py").is_file()}
    return [
        name
        for name in names
        if name.isidentifier()
        and not (BENCH_FOLDER.fullmatch(name) or _BENCH_FILE.fullmatch(f"{name}.py"))
    ]
