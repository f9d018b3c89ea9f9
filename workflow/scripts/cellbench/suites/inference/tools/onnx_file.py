"""Identifies an ONNX file, and takes its reference outputs with no optimisation."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cellbench.suite import CellFailed, Json, Reporter, digest, hash_file
from cellbench.suites.inference import examples
from cellbench.suites.inference.batches import EXPORT_BATCH, Layout
from cellbench.suites.inference.examples import Predict
from cellbench.suites.inference.inputs import USUAL_TOKENS
from cellbench.suites.inference.runtimes.onnx_runtime import unoptimised_session
from cellbench.suites.inference.samples import Arrays


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    source, task = assignment["model"], assignment["task"]
    model, files = _read(Path(source["path"]))
    if task == "identify":
        return {"weights": digest([hash_file(file) for file in files])}
    graph, folder = model.graph, assignment["folder"]
    constants = {one.name for one in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    if task == "examples":
        example = _example(graph, inputs, batch := assignment["batch"], source)
        predict = _reference(assignment["served"])
        examples.write_checks(folder, example, assignment["captured"], batch, predict)
        return {}
    layout, files = _layout(inputs), _without_links(files, Path(folder, "model"))
    example = _example(graph, inputs, layout.fixed_batch or EXPORT_BATCH, source)
    predict = _reference(str(files[0]))
    found = examples.write_capture(
        folder, example, layout, source, assignment["processed"], predict
    )
    return found | {"files": list(map(str, files))}


def _without_links(files: list[Path], folder: Path) -> list[Path]:
    """The readers refuse external weights behind a link, which is what the hub's cache holds."""
    if not any(file.is_symlink() or file.stat().st_nlink > 1 for file in files) or not files[1:]:
        return files
    copies = [folder / file.relative_to(files[0].parent) for file in files]
    for file, copy in zip(files, copies, strict=True):
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file, copy)
    return copies


def _read(file: Path) -> tuple[Any, list[Path]]:
    """The model without its external weights, and all its files."""
    try:
        model = onnx.load(file, format="protobuf", load_external_data=False)
    except DecodeError:
        model = None
    if not (model and model.graph.node):
        raise CellFailed("it is damaged, or no ONNX file; export or fetch it again")
    tensors = onnx.external_data_helper._get_all_tensors(model)
    names = {e.value for one in tensors for e in one.external_data if e.key == "location"}
    for name in names:
        if (
            Path(name).is_absolute()
            or ".." in Path(name).parts
            or not (file.parent / name).is_file()
        ):
            raise CellFailed(f"its weights are in {name}, which is not beside it; put it there")
    return model, [file, *(file.parent / name for name in sorted(names))]


def _reference(file: str) -> Predict:
    session = unoptimised_session(file)

    def predict(inputs: Arrays) -> Arrays:
        outputs = session.run(None, inputs)
        if not all(isinstance(one, np.ndarray) and one.dtype.kind in "biuf" for one in outputs):
            raise CellFailed("an output is no tensor of numbers; export it with only such outputs")
        return dict(zip((one.name for one in session.get_outputs()), outputs, strict=True))

    return predict


def _sizes(taken: Any) -> list[int | None]:
    return [max(size.dim_value, 0) or None for size in taken.type.tensor_type.shape.dim]


def _layout(inputs: list[Any]) -> Layout:
    """The batch axis is the one so named, or else the first."""
    axes = {}
    for taken in inputs:
        names = [size.dim_param.lower() for size in taken.type.tensor_type.shape.dim]
        axes[taken.name] = next((at for at, name in enumerate(names) if "batch" in name), 0)
    sizes = {one.name: _sizes(one)[axes[one.name]] for one in inputs if _sizes(one)}
    fixed = None if None in sizes.values() else next(iter(sizes.values()), 1)
    return Layout(
        {n: axis if sizes.get(n, 0) == fixed else None for n, axis in axes.items()}, fixed
    )


def _example(graph: Any, inputs: list[Any], batch: int, source: Json) -> Arrays:
    """With real inputs, only its types and ranks matter."""
    random, layout, example = np.random.default_rng(0), _layout(inputs), {}
    rows = {one.name: one.dims[0] for one in graph.initializer if one.dims}
    tables = {n.input[1]: rows.get(n.input[0]) for n in graph.node if n.op_type == "Gather"}
    for taken in inputs:
        if taken.type.tensor_type.elem_type in (
            onnx.TensorProto.UNDEFINED,
            onnx.TensorProto.STRING,
        ):
            raise CellFailed(f"its input {taken.name} is no tensor of numbers; export it with one")
        kind = onnx.helper.tensor_dtype_to_np_dtype(taken.type.tensor_type.elem_type)
        sizes, name = _sizes(taken), taken.name
        if (axis := layout.axes[name]) is not None:
            sizes[axis] = sizes[axis] or batch
        is_image = len(sizes) == 4 and sizes[1] in (1, 3)
        usual = {2: source["sequence_length"] or USUAL_TOKENS, 4: is_image and source["image_size"]}
        open_size = 1 if source["inputs"] else usual.get(len(sizes))
        if None in sizes and not open_size:
            remedy = "image_size or real inputs" if is_image else "real inputs"
            raise CellFailed(f"the size of its input {name} is open, {sizes}; give {remedy}")
        shape = [size or open_size or 1 for size in sizes]
        if "mask" in name.lower():
            example[name] = np.ones(shape, kind)
        elif kind.kind == "f":
            example[name] = np.asarray(random.standard_normal(shape), kind)
        else:
            end = 256 if kind == np.uint8 else tables.get(name) or 2
            example[name] = np.asarray(random.integers(end, size=shape), kind)
    return example
