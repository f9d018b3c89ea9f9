"""Copies the winner out of the cache, with a script that serves it."""

import shutil
import tempfile
from pathlib import Path

import jinja2
import numpy as np

from cellbench.suite import Json, Tool
from cellbench.suites.inference.batches import EXAMPLE_FILE
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.samples import load_arrays

_TOLERANCES = {False: 0.002, True: 0.03}  # a lossy row rounds in another way on another processor


def save(
    folder: Path,
    row: Row,
    files: dict[str, Path],
    paths: dict[str, str],
    setup: Json,
    tool: Tool,
    log: Path,
) -> None:
    """`files` go by their names in the folder, which appears whole or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".cellbench-") as scratch:
        for name, file in files.items():
            (target := Path(scratch, "saved", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        example: Json = load_arrays(Path(setup["examples"], EXAMPLE_FILE))
        np.savez(Path(scratch, "saved", EXAMPLE_FILE), **example)
        backend, expected = row.record.spec.subject["backend"], f"{scratch}/saved/expected.npz"
        tool.run({"backend": backend, "setup": setup, "expected": expected}, log)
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
        tolerance=_TOLERANCES[bool(row.lossy_by)],
        paths=paths,
        lines=row.record.provenance["loading"],
    )
