"""The preflight's process: what a built-in engine makes of the first batch."""

import traceback
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from cellbench.core.spec import Json
from cellbench.suites.models.data.arrays import open_arrays, take_batch
from cellbench.suites.models.engines.interface import Engine, Setup, engine_class
from cellbench.worker.channel import Reporter, describe_error

BATCH = 8
TRAINING_STEPS = 3
_KEPT_OUTPUTS = 4096


def main(assignment: Json, reporter: Reporter) -> None:
    base = Setup(**assignment["setup"])
    build = engine_class(base.backend)
    reporter.imports_done()
    for step in assignment["steps"]:
        setup = replace(base, mode=step["mode"], precision=step["precision"])
        try:
            outcome = _try(build(setup), setup, Path(assignment["arrays"]), reporter)
        except Exception as error:
            traceback.print_exc()
            if not _passes(build.check_device):
                raise  # a new process takes the steps that are left
            outcome = {"error": describe_error(error)}
        reporter.step_done(outcome)


def _passes(check: Callable[[], None]) -> bool:
    try:
        check()
    except Exception:
        return False
    return True


def _try(engine: Engine, setup: Setup, folder: Path, reporter: Reporter) -> Json:
    batch = engine.to_device(take_batch(open_arrays(folder, setup.mode), 0, BATCH))
    predicted = engine.predict(batch)
    outputs = engine.to_host(predicted)
    reporter.still_working()
    if setup.mode == "train":
        losses = [float(engine.to_host(engine.train(batch))) for _ in range(TRAINING_STEPS)]
    else:
        losses = [float(engine.to_host(engine.loss(predicted, batch)))]
    if not (np.isfinite(outputs).all() and np.isfinite(losses).all()):
        return {"error": "its outputs or its loss are not finite"}
    kept = np.linspace(0, outputs.size - 1, min(outputs.size, _KEPT_OUTPUTS)).astype(int)
    return {"shape": outputs.shape, "outputs": outputs.flat[kept].tolist(), "losses": losses}
