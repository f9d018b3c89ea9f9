"""The measuring process of a startup cell: one untimed launch, then one round of timed ones."""

import shlex
import statistics
import tempfile
import time
from pathlib import Path

from cellbench.core.spec import Json
from cellbench.suites.models.studies.application import command_of, launch
from cellbench.worker.channel import Reporter


def main(assignment: Json, reporter: Reporter) -> Json:
    reporter.imports_done()
    launches = []
    with tempfile.TemporaryDirectory() as folder:
        launch(assignment, Path(folder, "reused"))  # it warms the file cache too
        reporter.window_opened()
        for number in range(assignment["launches"]):
            time.sleep(assignment["gap_seconds"])
            cache = str(number) if assignment["cache"] == "cold" else "reused"
            launches.append(launch(assignment, Path(folder, cache)))
        reporter.window_closed()
        has_cache = any(path.is_file() for path in Path(folder).rglob("*"))
    keys = ("startup_ms", "before_main_ms", "lifetime_ms")
    return {
        "metrics": {"startup_time": statistics.median(one.startup_ms for one in launches)},
        "samples": {key: [getattr(one, key) for one in launches] for key in keys},
        "notes": []
        if has_cache
        else ["it writes no compilation cache, so cold and reused are alike"],
        "provenance": {"driver_command": shlex.join(command_of(assignment))},
    }
