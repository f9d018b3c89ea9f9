"""Has a runtime convert the ONNX file, or compile the model for one batch size."""

import time
from pathlib import Path

from cellbench.suite import CellFailed, Json, Reporter, first_sentence
from cellbench.suites.inference.examples import read_calibration
from cellbench.suites.inference.runtimes.interface import Setup, runtime_class


def main(assignment: Json, reporter: Reporter) -> Json:
    kind, folder = runtime_class(assignment["backend"]), assignment["folder"]
    reporter.imports_done()
    started = time.perf_counter()
    try:
        if assignment["task"] == "convert":
            calibration = read_calibration(assignment["captured"])
            served, notes = kind.convert(assignment["exported"], calibration, Path(folder))
            return {"served": str(served), "notes": notes, "seconds": time.perf_counter() - started}
        setup = Setup(**assignment["setup"], compiled=str(Path(folder, "cache")))
        runtime = kind(setup, batches := setup.batches())
        for at in batches.one_of_each_shape():
            runtime.bind(batches[at])()
    except RuntimeError as error:
        # OpenVINO starts with the places in its own source through which the error came.
        lines = [line for line in str(error).splitlines() if line.strip() and " src/" not in line]
        raise CellFailed(
            " ".join([*lines[:2], first_sentence("\n".join(lines[2:]))])[:500]
        ) from error
    return {"compiled": setup.compiled, "notes": [], "seconds": time.perf_counter() - started}
