"""Copies the winner out of the cache, with a script that serves it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import jinja2
import numpy as np

from cellbench.suite import CellFailed, Json, Tool, package_of
from cellbench.suites.inference import files
from cellbench.suites.inference.batches import EXAMPLE_FILE
from cellbench.suites.inference.builds import Builds
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.samples import load_arrays
from cellbench.suites.inference.settings import FOLDER, FUNCTION

_TEMPLATE = Path(__file__).with_name("serve.py.jinja")
_TOLERANCES = {False: 0.002, True: 0.03}  # a lossy row rounds in another way on another processor


@contextmanager
def filling(folder: Path, own: dict[str, Path]) -> Iterator[Path]:
    """A folder with copies of these files, by their names in it. It appears whole or not at all."""
    folder = folder.resolve()
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".cellbench-") as scratch:
        for name, file in own.items():
            (target := Path(scratch, "saved", name)).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, target)
        yield Path(scratch, "saved")
        Path(scratch, "saved").rename(folder)  # which fails if that has gained a file


def write_script(folder: Path, template: Path, row: Row, **fields: object) -> None:
    libraries = [f"{name}=={at}" for name, at in row.record.spec.subject["libraries"].items()]
    jinja = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True)
    script = jinja.from_string(template.read_text("utf-8"))
    text = script.render(recipe=row.record.cell.recipe, row=row, libraries=libraries, **fields)
    (folder / "serve.py").write_text(text, "utf-8")


def save(folder: Path, row: Row, builds: Builds, built: Json, tool: Tool, log: Path) -> None:
    if error := built.get("error"):
        raise CellFailed(error)
    own, paths = _files_of(row, builds, setup := built["setup"])
    with filling(folder, own) as scratch:
        example: Json = load_arrays(Path(setup["examples"], EXAMPLE_FILE))
        np.savez(scratch / EXAMPLE_FILE, **example)
        backend, expected = row.record.spec.subject["backend"], f"{scratch}/expected.npz"
        tool.run({"backend": backend, "setup": setup, "expected": expected}, log)
        lines, tolerance = row.record.provenance["loading"], _TOLERANCES[bool(row.lossy_by)]
        write_script(scratch, _TEMPLATE, row, tolerance=tolerance, paths=paths, lines=lines)
    tool.run({"saved": str(folder.absolute())}, log)


def _files_of(row: Row, builds: Builds, setup: Json) -> tuple[dict[str, Path], dict[str, str]]:
    """By their names in the saved folder; and the names that its script's variables get."""
    served, kind = Path(setup["served"]), builds.model["kind"]
    own, paths = dict[str, Path](), {"path": "model"}
    if RUNTIMES[row.record.spec.subject["backend"]].reads_onnx:
        is_given = served == builds.own_files[0]
        own = _within(
            "model", served.parent, builds.own_files if is_given else [*served.parent.iterdir()]
        )
        paths["path"] = f"model/{served.name}"
    elif kind == FUNCTION:
        own, paths["weights"] = {"weights.pt": builds.own_files[0]}, "weights.pt"
        for label, home in builds.reader.source_paths.items():
            own |= _code(Path(home), label, package_of(served)[0])
    elif kind == FOLDER:
        code = [*served.glob("*.py")] * builds.model["trust_remote_code"]
        own = _within("model", served, [*builds.own_files, *code])
    if processor := builds.model["processor"]:
        own |= _within("model", Path(processor), files.processor_files(Path(processor)))
    if builds.model["image_size"]:  # it would make images of another size than was timed
        own.pop("model/preprocessor_config.json", None)
    return own, paths


def _code(home: Path, label: str, root: Path) -> dict[str, Path]:
    """Where Python finds it from `root`, or else by its own name."""
    name = Path("model", home.relative_to(root) if home.is_relative_to(root) else Path(label).name)
    if home.is_file():
        return {str(name): home}
    return _within(str(name), home, [*home.rglob("*.py"), *home.rglob("*.so")])


def _within(name: str, folder: Path, own: list[Path]) -> dict[str, Path]:
    return {f"{name}/{file.relative_to(folder)}": file for file in own}
