"""Runs the script of a saved model, from its own folder."""

import os
import runpy
import sys

from cellbench.suite import CellFailed, Json, Reporter


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    sys.dont_write_bytecode = True
    os.chdir(assignment["saved"])
    try:
        runpy.run_path("serve.py", run_name="__main__")
    except SystemExit as end:
        raise CellFailed(str(end)) from None
    return {}
