"""Identifies a torch model, takes its reference outputs in eager fp32, and exports it."""

import hashlib
import re
import time
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from cellbench.suite import CellFailed, Json, Reporter, first_sentence
from cellbench.suites.inference import examples
from cellbench.suites.inference.batches import BATCH, EXPORT_BATCH, Layout
from cellbench.suites.inference.loading import WEIGHTS_FILE, Model, load_model, tensors_in
from cellbench.suites.inference.samples import Arrays, load_arrays


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    tasks = {"identify": _identify, "capture": _capture, "examples": _examples, "export": _export}
    return tasks[assignment["task"]](assignment)


def _identify(assignment: Json) -> Json:
    """Its outputs stand for what neither code nor weights show, such as a settings file."""
    torch.set_num_threads(1)
    model = load_model(assignment["model"], EXPORT_BATCH)
    outputs = map(torch.from_numpy, _predict(model, _arrays(model)).values())
    return {"weights": _hash(model.weights().values()), "outputs": _hash(outputs)}


def _capture(assignment: Json) -> Json:
    source, folder = assignment["model"], assignment["folder"]
    model = load_model(source, EXPORT_BATCH)
    layout = (
        _layout(source, model)
        if source["kind"] == "function"
        else Layout(dict.fromkeys(model.tensors, 0), None)
    )
    weights = Path(folder, WEIGHTS_FILE)
    if source["kind"] == "function":
        torch.save({name: weight.data for name, weight in model.weights().items()}, weights)
    example, predict = _arrays(model), partial(_predict, model)
    found = examples.write_capture(
        folder, example, layout, source, assignment["processed"], predict
    )
    return found | {
        "files": [str(weights)] * weights.exists(),
        "notes": model.notes + found["notes"],
    }


def _layout(source: Json, model: Model) -> Layout:
    larger = load_model(source, EXPORT_BATCH + 1).tensors
    axes = {name: _batch_axis(own, larger[name]) for name, own in model.tensors.items()}
    if any(axis is not None for axis in axes.values()):
        return Layout(axes, None)
    # It takes no notice of context.batch.
    size = next((len(own) for own in model.tensors.values() if own.ndim), 1)
    return Layout(
        {n: 0 if t.shape[:1] == (size,) else None for n, t in model.tensors.items()}, size
    )


def _examples(assignment: Json) -> Json:
    source, batch, captured = (assignment[key] for key in ("model", "batch", "captured"))
    model = load_model(source, batch, captured)
    predict = partial(_predict, model)
    folder = assignment["folder"]
    examples.write_checks(folder, _arrays(model), captured, batch, predict)
    return {}


class _Flat(torch.nn.Module):
    """Tensors in and tensors out, as ONNX has them."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.inner, self._arguments = model.module, model.arguments

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        arguments, keywords = self._arguments(tensors)
        return tuple(tensor for _, tensor in tensors_in(self.inner(*arguments, **keywords)))


def _export(assignment: Json) -> Json:
    captured, served = assignment["captured"], Path(assignment["folder"], "model.onnx")
    model, layout = load_model(assignment["model"], EXPORT_BATCH, captured), Layout.read(captured)
    inputs, started = load_arrays(Path(captured, "calibration0000.npz")), time.perf_counter()
    shapes = [
        {at: f"size{at}" for at in layout.varying_axes(name)}
        | ({} if axis is None or layout.fixed_batch else {axis: BATCH})
        for name, axis in layout.axes.items()
    ]
    try:
        torch.onnx.export(
            _Flat(model).eval(),
            tuple(map(torch.tensor, inputs.values())),
            served,
            input_names=[*inputs],
            dynamic_shapes=(tuple(shapes),) if any(shapes) else None,
            dynamo=True,
        )
    except torch.onnx.OnnxExporterError as error:
        print(error)
        cause = first_sentence(re.sub(r"\x1b\[\d+m", "", str(error.__cause__ or error)))
        if "data-dependent" in cause:
            cause = "it branches on its input's values; write that with torch.where or torch.cond"
        raise CellFailed(cause[:500]) from None
    return {"served": str(served), "notes": [], "seconds": time.perf_counter() - started}


def _arrays(model: Model) -> Arrays:
    return {name: own.detach().cpu().contiguous().numpy() for name, own in model.tensors.items()}


def _predict(model: Model, inputs: Arrays) -> Arrays:
    arguments, keywords = model.arguments([*map(torch.tensor, inputs.values())])
    with torch.no_grad():
        outputs = [*tensors_in(model.module(*arguments, **keywords))]
    if not outputs:
        raise CellFailed("it returns no tensor, so its answers cannot be compared")
    return {name: output.detach().contiguous().numpy().copy() for name, output in outputs}


def _batch_axis(tensor: Tensor, larger: Tensor) -> int | None:
    sizes = enumerate(zip(tensor.shape, larger.shape, strict=True))
    return next((axis for axis, both in sizes if both == (EXPORT_BATCH, EXPORT_BATCH + 1)), None)


def _hash(tensors: Iterable[Tensor]) -> str:
    checksum = hashlib.sha256()
    for tensor in tensors:
        checksum.update(f"{tensor.dtype} {list(tensor.shape)}".encode())
        checksum.update(tensor.detach().contiguous().reshape(-1).view(torch.uint8).numpy().data)
    return checksum.hexdigest()
