"""The script that a measuring process starts from, in any Python that has the backend.

It makes cellbench importable without putting the host's other packages on the path. Spawned
workers run this file again, which gives them the same.
"""

import gc
import importlib
import importlib.util
import os
import platform
import socket
import sys
import traceback
from pathlib import Path


def _import_cellbench() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    spec = importlib.util.spec_from_file_location("cellbench", here.parent / "__init__.py")
    assert spec and spec.loader
    sys.modules["cellbench"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["cellbench"])


def _serve(module: str, descriptor: int) -> None:
    from cellbench.meters.channel import CellFailed, Channel, Reporter, describe_error
    from cellbench.meters.out_of_memory import allocation_message

    channel = Channel(socket.socket(fileno=descriptor))
    request = channel.receive()
    assert request
    interpreter = {
        "executable": sys.executable,
        "prefix": sys.prefix,
        "version": platform.python_version(),
    }
    try:
        assignment = request["assignment"]
        if assignment.get("is_untimed"):  # a quarter of an import goes to the collector
            gc.set_threshold(100_000)
        reporter = Reporter(channel, takes_turns=assignment.get("takes_turns", False))
        findings = importlib.import_module(module).main(assignment, reporter)
        sys.stdout.flush()
        channel.send("result", findings=findings, interpreter=interpreter)
    except CellFailed as fault:
        channel.send("error", message=str(fault), is_out_of_memory=fault.is_out_of_memory)
    except Exception as error:
        traceback.print_exc()
        sys.stdout.flush()
        is_out_of_memory = isinstance(error, MemoryError) or bool(allocation_message(str(error)))
        channel.send("error", message=describe_error(error), is_out_of_memory=is_out_of_memory)
    # An orderly exit would wait for the backend's threads and workers. The job ends those.
    os._exit(0)


_import_cellbench()
if __name__ == "__main__":
    _serve(sys.argv[1], int(sys.argv[2]))
