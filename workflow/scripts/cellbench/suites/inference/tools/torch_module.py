"""Identifies a torch model, takes its reference outputs in eager fp32, and exports it."""

import hashlib
import re
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from cellbench.suite import CellFailed, Json, Reporter
from cellbench.suites.inference import examples
from cellbench.suites.inference.examples import EXPORT_BATCH, Array, Arrays, Layout
from cellbench.suites.inference.loading import WEIGHTS_FILE, Model, load_model, tensors_in


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    tasks = {"identify": _identify, "capture": _capture, "examples": _examples, "export": _export}
    return tasks[assignment["task"]](assignment)


def _identify(assignment: Json) -> Json:
    """Its outputs stand for what neither code nor weights show, such as a settings file."""
    torch.set_num_threads(1)
    model = load_model(assignment["model"], EXPORT_BATCH)
    outputs = map(torch.from_numpy, _predict(model, _arrays(model)))
    return {"weights": _hash(model.weights().values()), "outputs": _hash(outputs)}


def _capture(assignment: Json) -> Json:
    source, folder = assignment["model"], assignment["folder"]
    larger = load_model(source, EXPORT_BATCH + 1).tensors
    model = load_model(source, EXPORT_BATCH)
    axes = {name: _batch_axis(own, larger[name]) for name, own in model.tensors.items()}
    layout = Layout(axes, None)
    if all(axis is None for axis in axes.values()):  # it takes no notice of context.batch
        size = next((len(own) for own in model.tensors.values() if own.ndim), 1)
        axes = {
            name: 0 if own.shape[:1] == (size,) else None for name, own in model.tensors.items()
        }
        layout = Layout(axes, size)
    weights = Path(folder, WEIGHTS_FILE)
    if source["kind"] == "function":
        torch.save({name: weight.data for name, weight in model.weights().items()}, weights)
    predict = partial(_predict, model)
    examples.write_calibration(folder, _arrays(model), layout, source["inputs"], predict)
    return {
        "size_bytes": weights.stat().st_size if weights.exists() else None,
        "notes": model.notes,
    }


def _examples(assignment: Json) -> Json:
    source, batch, captured = (assignment[key] for key in ("model", "batch", "captured"))
    model = load_model(source, batch, captured)
    predict = partial(_predict, model)
    folder = assignment["folder"]
    examples.write_checks(folder, _arrays(model), captured, batch, source["inputs"], predict)
    return {}


class _Flat(torch.nn.Module):
    """Tensors in and tensors out, as ONNX has them."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.inner, self._arguments = model.module, model.arguments

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        arguments, keywords = self._arguments(tensors)
        return tuple(tensors_in(self.inner(*arguments, **keywords)))


def _export(assignment: Json) -> Json:
    captured, served = assignment["captured"], Path(assignment["folder"], "model.onnx")
    model, layout = load_model(assignment["model"], EXPORT_BATCH, captured), Layout.read(captured)
    inputs, started = examples.read_calibration(captured)[0], time.perf_counter()
    shapes = [{} if axis is None else {axis: "batch"} for axis in layout.axes.values()]
    try:
        torch.onnx.export(
            _Flat(model).eval(),
            tuple(map(torch.tensor, inputs.values())),
            served,
            input_names=[*inputs],
            dynamic_shapes=None if layout.fixed_batch else (tuple(shapes),),
            dynamo=True,
        )
    except torch.onnx.OnnxExporterError as error:
        print(error)
        cause = re.sub(r"\x1b\[\d+m", "", str(error.__cause__ or error)).strip().splitlines()[0]
        if "data-dependent" in cause:
            cause = "it branches on its input's values; write that with torch.where or torch.cond"
        raise CellFailed(cause[:500]) from None
    return {"served": str(served), "notes": [], "seconds": time.perf_counter() - started}


def _arrays(model: Model) -> Arrays:
    return {name: own.detach().cpu().contiguous().numpy() for name, own in model.tensors.items()}


def _predict(model: Model, inputs: Arrays) -> list[Array]:
    with torch.no_grad():
        outputs = _Flat(model)(*map(torch.tensor, inputs.values()))
    if not outputs:
        raise CellFailed("it returns no tensor, so its answers cannot be compared")
    return [output.detach().contiguous().numpy().copy() for output in outputs]


def _batch_axis(tensor: Tensor, larger: Tensor) -> int | None:
    sizes = enumerate(zip(tensor.shape, larger.shape, strict=True))
    return next((axis for axis, both in sizes if both == (EXPORT_BATCH, EXPORT_BATCH + 1)), None)


def _hash(tensors: Iterable[Tensor]) -> str:
    checksum = hashlib.sha256()
    for tensor in tensors:
        checksum.update(f"{tensor.dtype} {list(tensor.shape)}".encode())
        checksum.update(tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()
