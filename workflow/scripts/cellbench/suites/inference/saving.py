"""Copies the winner out of the cache, with a script that serves it."""

import shutil
import tempfile
from pathlib import Path

import jinja2
import numpy as np

from cellbench.suite import Json
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.samples import load_arrays

_LEAST_TOLERANCE = 2e-3
_MARGIN = 3  # on the largest error that was seen, which was on other inputs


def save(
    folder: Path, row: Row, files: dict[str, Path], paths: dict[str, str], setup: Json
) -> None:
    """`files` go by their names in the folder, which appears whole or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".cellbench-") as scratch:
        for name, file in files.items():
            (target := Path(scratch, "saved", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        for name in ("example.npz", "expected.npz"):
            arrays: Json = load_arrays(Path(setup["examples"], name))
            np.savez(Path(scratch, "saved", name), **arrays)
        Path(scratch, "saved", "serve.py").write_text(_script(row, paths), "utf-8")
        Path(scratch, "saved").rename(folder)  # which fails if that has gained a file


def _script(row: Row, paths: dict[str, str]) -> str:
    template = Path(__file__).with_name("serve.py.jinja").read_text("utf-8")
    libraries = row.record.spec.subject["libraries"].items()
    script = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True).from_string(template)
    return script.render(
        recipe=row.record.cell.recipe,
        row=row,
        libraries=[f"{name}=={version}" for name, version in libraries],
        tolerance=f"{max(_LEAST_TOLERANCE, _MARGIN * row.gate.get('largest_error', 0)):.2g}",
        paths=paths,
        lines=row.record.provenance["loading"],
    )
