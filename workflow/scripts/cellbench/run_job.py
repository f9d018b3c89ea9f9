"""The script that every rule starts. It finds cellbench without PYTHONPATH, which would hand an
installed cellbench's neighbours on to each backend's own Python.
"""

import gc
import runpy
from pathlib import Path

if __name__ == "__main__":
    gc.set_threshold(100_000)  # a job is mostly imports, which leave no garbage to look for
    runpy.run_path(str(Path(__file__).with_name("worker") / "bootstrap.py"))
    from cellbench.core.errors import exit_on_error

    with exit_on_error():  # for the job's imports
        runpy.run_module("cellbench.jobs", run_name="__main__")
    gc.freeze()  # nor need its exit look for any
