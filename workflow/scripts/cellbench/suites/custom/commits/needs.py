"""Which of a project's groups, extras and requirements files uv is given. uv reads them."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from packaging.utils import canonicalize_name

from cellbench.core.spec import Json
from cellbench.suites.custom.asv_config import AsvConfig
from cellbench.suites.custom.discovery import PYTEST_FILES, SuiteFile

_USUAL = ("test", "tests", "testing", "bench", "benchmark", "benchmarks", "benchmarking", "perf")
_FILE_NAMES = re.compile(
    r"requirements[-_./](.+)\.txt|(.+)[-_/]requirements\.txt|.+/requirements[-_.](.+)\.txt"
)
_ELSEWHERE = re.compile(r"'(path|git|url|source|python|markers|platform)':")
_CODSPEED = re.compile(rb"(?i)pytest.codspeed|--codspeed|codspeed_benchmark")
_BENCHMARK = re.compile(rb"(?i)pytest[-_]benchmark|--benchmark-")


class Part(NamedTuple):
    """A list of requirements that a project offers."""

    name: str
    kind: str  # extra, group, file, or the names in a group of Poetry's
    source: str  # as uv takes it
    libraries: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Needs:
    """What the benchmarks ask of every side."""

    groups: list[str]  # that the user has chosen
    libraries: list[str]  # the suites' tools, asv's matrix, and the user's own
    imports: list[str]  # of the benchmarks, but for those among the libraries
    takes_usual: bool  # whether the groups for tests and benchmarks are taken
    takes_list: bool  # whether an installed project's requirements.txt is
    runs_pytest: bool

    def parts_of(self, project: Path) -> list[Part]:
        offered = offered_by(project)
        names = [*self.groups] or [*_USUAL, "codspeed"] * self.takes_usual
        if self.runs_pytest and not self.groups and not any(p.name in names for p in offered):
            names = ["dev"]
        chosen = [part for part in offered if part.name in names]
        for library in self.imports:
            holders = [part for part in offered if library in part.libraries]
            if holders and not {*holders} & {*chosen}:
                chosen.append(min(holders, key=lambda part: len(part.libraries)))
        if has_hidden_extras(project) and (self.groups or self.runs_pytest):
            chosen += [Part(name, "extra", name) for name in self.groups or _USUAL]
        return chosen


def needs_of(
    project: Path,
    suites: list[SuiteFile],
    files: Iterable[Path],
    asv: list[AsvConfig],
    groups: list[str],
    more: list[str],
) -> Needs:
    """`files` hold the benchmarks, and what they import."""
    kinds = {one.kind for one in suites}
    code = b"\n".join(file.read_bytes() for file in files if file.is_file())
    names = re.findall(rb"(?m)^\s*(?:import|from) ([a-zA-Z][\w.]*)", code)
    # A module for an optional library is mostly named after it, as in mylib.codecs.orjson.
    imports = {canonicalize_name(part) for name in names for part in name.decode().split(".")}
    known = imports.union(*(part.libraries for part in offered_by(project)))
    libraries = [*more, *(text for config in asv for text in _from_matrix(config, known))]
    libraries += [*kinds & {"pytest", "pyperf"}, *["pympler"] * (b"def mem_" in code)]
    if "pytest" in kinds:
        settings = [project / name for name in PYTEST_FILES]
        text = b"".join([code, *(file.read_bytes() for file in settings if file.is_file())])
        libraries += ["pytest-codspeed"] if _CODSPEED.search(text) else []
        is_wanted = _BENCHMARK.search(text) or not _CODSPEED.search(text)
        libraries += ["pytest-benchmark"] if is_wanted else []
    is_told = bool(asv) and kinds == {"asv"}  # its config says all that it needs
    return Needs(
        [*map(canonicalize_name, groups)],
        sorted(libraries),
        sorted(imports - {*map(_name_in, libraries), name_of_project(project), "asv-runner"}),
        bool(kinds) and not is_told,
        not is_told,
        "pytest" in kinds,
    )


def _from_matrix(config: AsvConfig, known: set[str]) -> Iterator[str]:
    """A name of conda's may be a stranger's on an index of wheels."""
    for name, version in config.libraries.items():
        if name.startswith("pip+") or not config.has_conda_names or _name_in(name) in known:
            yield name.removeprefix("pip+") + ("==" * version[:1].isdigit()) + version


def offered_by(project: Path) -> list[Part]:
    content = read_project(project)
    tables = {
        "extra": content.get("project", {}).get("optional-dependencies", {}),
        "group": content.get("dependency-groups", {}),
    }
    parts = [
        Part(canonicalize_name(name), kind, name, frozenset(map(_name_in, map(str, entries))))
        for kind, table in tables.items()
        for name, entries in table.items()
    ]
    poetry = content.get("tool", {}).get("poetry", {})
    groups = {name: one.get("dependencies", {}) for name, one in poetry.get("group", {}).items()}
    for name, entries in ({"dev": poetry.get("dev-dependencies", {})} | groups).items():
        # Its lock has their versions. Those with a source or a condition of their own are left.
        names = (key for key, one in entries.items() if not _ELSEWHERE.search(str(one)))
        if libraries := frozenset(map(_name_in, names)):
            parts.append(Part(canonicalize_name(name), "names", name, libraries))
    for file in sorted([*project.glob("*.txt"), *project.glob("[!.]*/*.txt")]):
        if match := _FILE_NAMES.fullmatch(str(file.relative_to(project))):
            name = next(filter(None, match.groups()))
            parts.append(Part(canonicalize_name(name), "file", str(file)))
    return parts


def read_project(folder: Path) -> Json:
    try:
        return tomllib.loads((folder / "pyproject.toml").read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):  # a build says what is wrong with it
        return {"build-system": {}}


def name_of_project(folder: Path) -> str:
    return canonicalize_name(str(read_project(folder).get("project", {}).get("name", "")))


def has_hidden_extras(project: Path) -> bool:
    """As a setup.py may. uv passes over an extra that is not there."""
    return is_installable(project) and "project" not in read_project(project)


def is_project(folder: Path) -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    content = read_project(folder)
    is_workspace = "workspace" in content.get("tool", {}).get("uv", {})
    return is_workspace or "project" in content or is_installable(folder)


def is_installable(folder: Path) -> bool:
    """An application of uv's has a lock, and no build system."""
    content = read_project(folder)
    is_usual = "build-system" in content or (folder / "setup.py").is_file()
    is_usual |= "project" in content and not (folder / "uv.lock").exists()
    return bool(content.get("tool", {}).get("uv", {}).get("package", is_usual))


def _name_in(requirement: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])
