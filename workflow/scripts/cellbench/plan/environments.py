"""Where Snakemake has built the conda environments of envs/, for --sdm conda."""

from dataclasses import replace
from pathlib import Path

from cellbench.core.errors import BadInput
from cellbench.core.program import Program
from cellbench.core.spec import hash_file
from cellbench.plan.family import USERS_ENVIRONMENT, Family
from cellbench.plan.suites import registry
from cellbench.storage.atomic import replace_file


def environment_file(name: str) -> Path:
    files = [suite.environments / f"{name}.yaml" for suite in registry().suites.values()]
    return next(filter(Path.is_file, files), files[0])


def conda_environment(family: Family, implementation: str) -> str | None:
    """The name of its conda file, under --sdm conda, unless it has a Python of its own."""
    entry = family.entries[implementation]
    if not family.config.arguments.uses_conda or entry.python or entry.is_external:
        return None
    return USERS_ENVIRONMENT if entry.function else family.environment(implementation)


def note_prefix(name: str, prefix: str) -> None:
    """Snakemake goes on with the host's Python if it cannot activate an environment."""
    if not (prefix and _is_environment(Path(prefix))):
        raise BadInput(
            f"{environment_file(name)}: Snakemake activated no conda environment with a Python "
            f"(CONDA_PREFIX is '{prefix}'). Check that conda works, and run again."
        )
    replace_file(_note(name), bytes(Path(prefix).absolute()))


def find_prefix(name: str) -> Path | None:
    note = _note(name)
    prefix = Path(note.read_text(errors="surrogateescape")) if note.is_file() else None
    return prefix if prefix and _is_environment(prefix) else None


def deploy(family: Family, implementation: str, program: Program) -> Program:
    """The program, in its conda environment if it has one."""
    name = conda_environment(family, implementation)
    return in_environment(name, program) if name else program


def in_environment(name: str, program: Program) -> Program:
    if not (prefix := find_prefix(name)):
        raise BadInput(
            f"the environment of {environment_file(name)} is not built in this folder. "
            "Build it with: snakemake --cores 1 --sdm conda build"
        )
    remedy = f"snakemake --sdm conda, after deleting {prefix}"
    python = str(prefix / "bin" / "python")
    return replace(program, python=python, conda_prefix=str(prefix), install_command=remedy)


def _is_environment(prefix: Path) -> bool:
    return (prefix / "conda-meta").is_dir() and (prefix / "bin" / "python").exists()


def _note(name: str) -> Path:
    return Path(".snakemake", "cellbench", f"{name}-{hash_file(environment_file(name))[:16]}")
