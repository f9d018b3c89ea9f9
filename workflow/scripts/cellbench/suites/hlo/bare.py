"""Benchmarks for files that no registry lists."""

import re
from pathlib import Path

from cellbench.core.errors import BadInput
from cellbench.suites.hlo.artifact import BadArtifact, device_use, guess_format, read_artifact
from cellbench.suites.hlo.benchmark import Benchmark, usual_metrics
from cellbench.suites.hlo.flags import Flags

_DUMPED = ".before_optimizations.txt"


def bare_benchmarks(path: Path, category: str, workflow: str, place: str) -> list[Benchmark]:
    """One for a file, or one for each program in a folder, such as that of --xla_dump_to."""
    files = [path]
    if path.is_dir():
        files = sorted(path.glob(f"*{_DUMPED}")) or [
            file for file in sorted(path.iterdir()) if file.suffix.lower() in (".hlo", ".mlir")
        ]
    if not files:
        raise BadInput(f"{place}: {path} holds no *{_DUMPED}, *.hlo or *.mlir. Check the path.")
    return [_benchmark(file, category, workflow, place) for file in files]


def _benchmark(file: Path, category: str, workflow: str, place: str) -> Benchmark:
    try:
        text = read_artifact(file)
    except BadArtifact as error:
        raise BadInput(f"{place}: {error}.") from None
    stem = file.name.removesuffix(_DUMPED) if file.name.endswith(_DUMPED) else file.stem
    return Benchmark(
        name=re.sub(r"[^A-Za-z0-9]+", "_", stem)[:100],
        input_format=guess_format(text),
        artifact=str(file),
        category=category,
        hosts=1,
        devices=device_use(text).count,
        workflow=workflow,
        metrics=usual_metrics(category),
        flags=Flags(),
        labels=(),
        place=place,
    )
