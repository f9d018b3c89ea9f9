"""The measuring process. It starts the command, has it timed, and says why if that fails."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from cellbench.suite import CellFailed, Json, Reporter
from cellbench.suites.training import processes
from cellbench.suites.training.command import keeping_search_path
from cellbench.suites.training.crew import (
    POLL_SECONDS,
    Crew,
    ScriptEnded,
    ScriptFailed,
    describe_failure,
)
from cellbench.suites.training.director import Disturbed, OutOfSteps
from cellbench.suites.training.findings import as_findings
from cellbench.suites.training.script import link
from cellbench.suites.training.surroundings import compilers_cache, without_trackers
from cellbench.suites.training.timing import time_script

_INJECTED = Path(__file__).with_name("script") / "inject"
_TRAIN = "from cellbench.suites.training.script.build import train; train()"
_FEWEST_STEPS = 8
_OF_THE_GUARD = re.compile(r"cross-device link|Read-only file system|too large for defined data")


def main(assignment: Json, reporter: Reporter) -> Json:
    folder = Path(tempfile.mkdtemp())
    with socket.socket(socket.AF_UNIX) as server:
        server.bind(str(folder / link.SOCKET))
        server.listen()
        reporter.imports_done()
        started_unix, script = time.time(), _start(assignment, folder)
        try:
            crew = Crew(script, server, folder, reporter)
            if "failure" in assignment:
                raise _blame(script, crew, assignment["failure"], reporter)
            return _measure(crew, assignment, reporter, started_unix)
        finally:
            _kill(script.pid)


def _measure(crew: Crew, assignment: Json, reporter: Reporter, started_unix: float) -> Json:
    assignments = [assignment, *assignment.get("sharers", ())]
    try:
        crew.gather(assignment["start_seconds"])
        rows = {one["row"] for one in assignments}
        timings = time_script(crew, assignment, rows, reporter, started_unix)
    except TimeoutError:
        raise CellFailed(
            f"after {assignment['start_seconds']:g} s, {_no_training(crew)}. If it is only slow to "
            "start, raise start_seconds"
        ) from None
    except Disturbed:
        return _without_findings(reporter, is_disturbed=True)
    except ScriptFailed as failure:
        if assignment["tuning"] or assignment["build"]:
            raise _scripts_fault(str(failure)) from None
        return _without_findings(
            reporter, again={"failure": [str(failure), time.time() - started_unix]}
        )
    except (ScriptEnded, OutOfSteps):
        if not (steps := max((rank.steps for rank in crew.ranks), default=0)):
            raise CellFailed(f"it ended, and {_no_training(crew)}") from None
        if steps < _FEWEST_STEPS or "total_steps" in assignment:
            raise CellFailed(
                f"it has too few steps for a steady window: {assignment.get('total_steps', steps)}"
                ". Give it more data or epochs, or a smaller batch size"
            ) from None
        return _without_findings(reporter, again={"total_steps": steps})
    ran = timings.conclusions[0]["interpreter"]
    if assignment["has_own_python"] and ran["prefix"] != sys.prefix:
        raise CellFailed(
            f"it trained in {ran['executable']}, not in its implementation's {sys.executable}. "
            "Start the command with a plain python"
        )
    return as_findings(timings, assignments)


def _without_findings(reporter: Reporter, **request: object) -> Json:
    """Another start follows under a fresh guard, so it meets nothing that this one has written."""
    reporter.window_opened()
    reporter.window_closed()
    return request


def _blame(
    script: "subprocess.Popen[bytes]", crew: Crew, failure: tuple[str, float], reporter: Reporter
) -> CellFailed:
    """It has failed, and now runs with nothing of cellbench's but the guard."""
    how, seconds = failure
    deadline = time.monotonic() + 2 * seconds + 5
    while script.poll() is None and time.monotonic() < deadline:
        reporter.still_working()
        time.sleep(POLL_SECONDS)
    if script.returncode:
        return _scripts_fault(describe_failure(script.returncode, crew.note(link.ERROR)))
    return CellFailed(
        f"the script failed {how}. It does not when it is not timed, so the fault is cellbench's. "
        "Please report it, with the log"
    )


def _scripts_fault(how: str) -> CellFailed:
    if _OF_THE_GUARD.search(how):
        return CellFailed(
            f"the script failed {how}. That is likely a limit of cellbench's guard, and not the "
            "script's fault. Point it at an empty folder, and name that with --allow-write"
        )
    return CellFailed(f"the script failed {how}. The log has its output")


def _no_training(crew: Crew) -> str:
    what = "it has taken no training step in torch"
    if loaders := crew.note(link.LOADERS):
        return f"{what}. It iterated: {loaders}. Name the one that it trains on with --loader"
    return f"{what}. For another framework, write a build(context) that returns (batches, step)"


def _start(assignment: Json, folder: Path) -> "subprocess.Popen[bytes]":
    env = {**compilers_cache(), **os.environ, **without_trackers(folder)}
    env["HYDRA_FULL_ERROR"] = "1"  # or it would hide the script's own
    if assignment["tuning"]:
        env.setdefault("PYTHONHASHSEED", str(assignment["seed"]))
    orders = {**assignment, "launcher": os.getpid()}
    (folder / link.ORDERS).write_text(json.dumps(orders))
    env[link.FOLDER_VARIABLE] = str(folder)
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(_INJECTED), env.get("PYTHONPATH")]))
    command = ["/bin/sh", "-c", keeping_search_path(assignment["command"] or "")]
    return subprocess.Popen(
        [sys.executable, "-c", _TRAIN] if assignment["build"] else command,
        cwd=assignment["folder"],
        env=env,
        stdin=subprocess.DEVNULL,
        start_new_session=True,  # so that it has no terminal to ask on
    )


def _kill(root: int) -> None:
    """Not by SIGTERM, on which many scripts save."""
    members = processes.descendants(root)
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(root, signal.SIGKILL)
    for pid in members:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
