"""What an asv.conf.json says about its suite: where it lies, and what it needs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import json5
from pydantic import BaseModel, ValidationError

from cellbench.core.errors import BadInput

_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_Choices = list[str | None] | str | None


class _Content(BaseModel, coerce_numbers_to_str=True):
    benchmark_dir: str = "benchmarks"
    repo_subdir: str = ""
    environment_type: str | None = None
    matrix: dict[str, dict[str, _Choices] | _Choices] = {}


@dataclass(frozen=True)
class AsvConfig:
    """Of each entry of its matrix, the first value counts."""

    home: Path  # of the benchmarks
    project: str  # its folder within the repository
    libraries: dict[str, str]  # with their versions, which may be empty
    variables: dict[str, str]
    build_variables: dict[str, str]
    has_conda_names: bool


def configs_near(files: Iterable[Path]) -> list[AsvConfig]:
    """Those in the folders of these absolute paths, and above."""
    folders = {folder for own in {file.parent for file in files} for folder in (own, *own.parents)}
    found = (folder / name for folder in sorted(folders, reverse=True) for name in _NAMES)
    return [_read(file) for file in found if file.is_file()]


def _read(file: Path) -> AsvConfig:
    try:
        content = _Content.model_validate(json5.loads(file.read_text("utf-8-sig")))
    except ValidationError as error:
        key = "".join(map(str, error.errors()[0]["loc"][:1])) or "its content"
        raise BadInput(f"{file}: {key} is not as asv takes it. Mend it.") from None
    except (ValueError, RecursionError) as error:
        why = str(error).replace("<string>:", "line ")
        raise BadInput(f"{file} is no JSON ({why}). Mend it.") from None
    tables = {key: one for key, one in content.matrix.items() if isinstance(one, dict)}
    bare = {key: one for key, one in content.matrix.items() if not isinstance(one, dict)}
    for_builds = _firsts(tables.get("env", {}))
    return AsvConfig(
        Path(os.path.normpath(file.parent / content.benchmark_dir)),
        content.repo_subdir,
        _firsts(bare | tables.get("req", {})),
        for_builds | _firsts(tables.get("env_nobuild", {})),
        for_builds,
        content.environment_type in ("conda", "mamba", "rattler"),
    )


def _firsts(table: dict[str, _Choices]) -> dict[str, str]:
    """null leaves one out, and an empty list takes any version."""
    firsts = {key: (one or [""])[0] if isinstance(one, list) else one for key, one in table.items()}
    return {key: one for key, one in firsts.items() if one is not None}
