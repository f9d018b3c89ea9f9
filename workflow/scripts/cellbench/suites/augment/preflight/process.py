"""The process that tries one backend on all of its preflight steps."""

import hashlib
import traceback

import numpy as np
import torch

from cellbench.core.spec import Json
from cellbench.suites.augment.backends.interface import Backend
from cellbench.suites.augment.consumer import Consumer
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.contract import Form, shape_gate, undo_normalize
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.loader import open_batches, open_stream
from cellbench.suites.augment.measure import set_up
from cellbench.suites.torch_start import raise_if_cuda_is_spoilt
from cellbench.worker.channel import Reporter, describe_error


def main(assignment: Json, reporter: Reporter) -> Json:
    backend = Backend(**assignment["backend"])
    backend.load()
    reporter.imports_done()
    for step in assignment["steps"]:
        try:
            reporter.step_done(_KINDS[step["kind"]](backend, step, reporter))
        except Exception as error:
            traceback.print_exc()
            raise_if_cuda_is_spoilt()
            reporter.step_done({"error": describe_error(error)})
    return {}


def _decode(backend: Backend, step: Json, _: Reporter) -> Json:
    pixels = backend.build_decode(Context.from_json(step["context"]))(step["files"][0]["path"])
    np.save(step["output"], pixels.movedim(0, -1).numpy() if torch.is_tensor(pixels) else pixels)
    return {}


def _read_epoch(_: Backend, step: Json, reporter: Reporter) -> Json:
    marks = []
    for batch in open_stream(Context.from_json(step["context"]), _mark):
        marks += batch
        reporter.still_working()
    return {"marks": marks}


def _mark(content: bytes, label: object) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _try(backend: Backend, step: Json, _: Reporter) -> Json:
    context = Context.from_json(step["context"])
    set_up(context)
    batch = next(open_batches(backend, context, [ImageFile(**file) for file in step["files"]]))
    gate = shape_gate([Form.of(batch)], batch, context, is_users=backend.library is None)
    if step["output"] and gate["passed"]:
        levels = 255 * undo_normalize(batch.movedim(1, -1), context)
        # NumPy writes an array that is not contiguous one value at a time.
        np.save(step["output"], levels.round().short().contiguous().numpy())
    return {"shape": gate}


def _train(_: Backend, step: Json, reporter: Reporter) -> Json:
    set_up(context := Context.from_json(step["context"]))
    Consumer(context).time_alone(reporter, steps=1)
    return {}


_KINDS = {"train": _train, "batch": _try, "decode": _decode, "epoch": _read_epoch}
