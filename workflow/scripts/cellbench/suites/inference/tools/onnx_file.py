"""Identifies an ONNX file, and takes its reference outputs with no optimisation."""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from cellbench.suite import CellFailed, Json, Reporter, digest, hash_file
from cellbench.suites.inference import examples
from cellbench.suites.inference.examples import EXPORT_BATCH, Array, Arrays, Layout, Predict
from cellbench.suites.inference.runtimes.onnx_runtime import unoptimised_session


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    source, task = assignment["model"], assignment["task"]
    model, files = _read(Path(source["path"]))
    if task == "identify":
        return {"weights": digest([hash_file(file) for file in files])}
    graph, folder, real = model.graph, assignment["folder"], source["inputs"]
    constants = {one.name for one in graph.initializer}
    inputs = [one for one in graph.input if one.name not in constants]
    layout, predict = _layout(inputs), _reference(files[0])
    if task == "capture":
        example = _example(graph, inputs, layout.fixed_batch or EXPORT_BATCH, source)
        examples.write_calibration(folder, example, layout, real, predict)
        return {"size_bytes": sum(file.stat().st_size for file in files), "notes": []}
    example = _example(graph, inputs, batch := assignment["batch"], source)
    examples.write_checks(folder, example, assignment["captured"], batch, real, predict)
    return {}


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


def _reference(file: Path) -> Predict:
    session = unoptimised_session(str(file))

    def predict(inputs: Arrays) -> list[Array]:
        outputs: list[Array] = session.run(None, inputs)
        if not all(isinstance(one, np.ndarray) and one.dtype.kind in "biuf" for one in outputs):
            raise CellFailed("an output is no tensor of numbers; export it with only such outputs")
        return outputs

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
        if None in sizes and len(sizes) != 2 and not source["inputs"]:
            raise CellFailed(f"the size of its input {name} is open, {sizes}; give real inputs")
        shape = [size or (1 if source["inputs"] else source["sequence_length"]) for size in sizes]
        if "mask" in name.lower():
            example[name] = np.ones(shape, kind)
        elif kind.kind == "f":
            example[name] = np.asarray(random.standard_normal(shape), kind)
        else:
            end = 256 if kind == np.uint8 else tables.get(name) or 2
            example[name] = np.asarray(random.integers(end, size=shape), kind)
    return example
