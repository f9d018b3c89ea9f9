"""The working tree's files that every side gets, so that all run the same benchmarks."""

from collections.abc import Collection, Mapping
from pathlib import Path

from packaging.utils import canonicalize_name

from cellbench.suites.custom.discovery import BENCH_FOLDER, PYTEST_FILES


def holds_benchmarks(folder: str, project_names: Collection[str]) -> bool:
    """A project's own package may have such a name too, as in perfplot."""
    return bool(BENCH_FOLDER.fullmatch(folder)) and canonicalize_name(folder) not in project_names


def overlay_of(
    files: list[str],
    named: list[str],
    projects: Mapping[str, str],
    asv_homes: Collection[Path] = (),
) -> list[str]:
    """Which of `files` are the benchmarks', given those that hold some, and the projects' names.

    Nothing else may be among them, or both sides would run the working tree's own code.
    """
    homes, near = set[Path](), set[Path]()
    for path in map(Path, named):
        folders = [
            folder
            for folder in path.parents
            if (folder in asv_homes or holds_benchmarks(folder.name, projects.values()))
            and not any(Path(project).is_relative_to(folder) for project in projects)
        ]
        homes.update(
            home for home in folders[-1:] if home in asv_homes or not _is_code(home, files)
        )
        near.update(path.parents)
    own = {*named, *(str(Path(project, name)) for project in projects for name in PYTEST_FILES)}
    prefixes = tuple(f"{home}/" for home in homes)
    return [
        name
        for name in files
        if name in own
        or name.startswith(prefixes)
        or (Path(name).name == "conftest.py" and Path(name).parent in near)
    ]


def _is_code(home: Path, files: list[str]) -> bool:
    """Within a package, a folder such as `perf` or `testing` may be the product itself."""
    is_in_package = home.parent.name and (
        f"{home.parent}/__init__.py" in files or "src" in home.parts
    )
    return bool(is_in_package) and home.name not in ("test", "tests")
