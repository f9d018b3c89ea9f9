"""Gives a saved model its expected answer, or runs its script from its own folder."""

import os
import runpy
import sys

import numpy as np

from cellbench.suite import CellFailed, Json, Reporter
from cellbench.suites.inference.runtimes.interface import Setup, runtime_class


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    if "setup" in assignment:
        setup = Setup(**assignment["setup"])
        runtime = runtime_class(assignment["backend"])(setup, batches := setup.batches())
        np.savez(assignment["expected"], *runtime.to_host(runtime.bind(batches[0])()))
        return {}
    sys.dont_write_bytecode = True
    os.chdir(assignment["saved"])
    try:
        runpy.run_path("serve.py", run_name="__main__")
    except SystemExit as end:
        raise CellFailed(str(end)) from None
    return {}
