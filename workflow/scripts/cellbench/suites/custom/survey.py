"""The process that lists a suite's benchmarks, and calls each one once."""

import functools
import inspect
import json
import os
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path

from cellbench.core.spec import Json
from cellbench.suites.custom.measure import enter_side, runner_of, seed
from cellbench.suites.custom.runners.step import Benchmark, Skipped, run_coroutine
from cellbench.worker import clock
from cellbench.worker.channel import CellFailed, Reporter, describe_error
from cellbench.worker.parent import open_files, refuse_what_forks_would_share


def main(assignment: Json, reporter: Reporter) -> Json:
    sys.dont_write_bytecode = True  # it may run in the user's own folder
    enter_side(assignment)
    reporter.imports_done()

    def take_each() -> None:
        for step in assignment["steps"]:
            reporter.step_done(_in_a_fork(functools.partial(_take, step, assignment)))

    def collect_once(tell: Callable[[Json], None]) -> None:
        def serve() -> None:
            refuse_what_forks_would_share(own_files)
            take_each()
            tell({})

        own_files = open_files()
        first = assignment["steps"][0]
        runner_of(first["kind"]).collect({**first, **assignment}, serve)

    if not assignment["collected"] or "error" in _in_a_fork(collect_once):
        take_each()  # each fork then does its own imports
    return {}


def _take(step: Json, assignment: Json, tell: Callable[[Json], None]) -> None:
    """It runs to its end, since what follows its call may fail too."""
    runner, found = runner_of(step["kind"]), dict[str, object]()
    if "files" in step:
        tell({"found": runner.discover(step)})

    def call_once(benchmark: Benchmark) -> object:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        seconds: list[float] = []
        # A slow first call may only have warmed up.
        while not seconds or (len(seconds) < 2 and seconds[0] >= assignment["enough_seconds"]):
            if benchmark.make_ready:
                benchmark.make_ready()
            signal.setitimer(signal.ITIMER_REAL, assignment["patience_seconds"])
            called = clock.wall_seconds()
            result = benchmark.function(*benchmark.arguments, **benchmark.keywords)
            result = run_coroutine(result) if inspect.isawaitable(result) else result
            seconds.append(clock.wall_seconds() - called)
            signal.setitimer(signal.ITIMER_REAL, 0)
        benchmark.keep_times([min(seconds)])
        found.update(seconds=min(seconds), is_set_up_anew=bool(benchmark.make_ready))
        return result

    started = clock.wall_seconds()
    try:
        runner.run({**step, "side": assignment["side"]}, lambda: seed(0), call_once)
    except Skipped as why:
        tell({"not_run": str(why)})
    except BaseException as error:
        found |= _as_outcome(error)
    tell({**found, "whole_seconds": clock.wall_seconds() - started})


def _as_outcome(error: BaseException) -> Json:
    traceback.print_exc()
    return {"error": str(error) if isinstance(error, CellFailed) else describe_error(error)}


def _in_a_fork(work: Callable[[Callable[[Json], None]], None]) -> Json:
    """It ends as it tells its outcome."""
    file = Path(tempfile.mkdtemp(), "outcome")

    def tell(outcome: Json) -> None:
        file.write_text(json.dumps(outcome))
        os._exit(0)

    if not (pid := os.fork()):
        try:
            work(tell)
        except BaseException as error:
            tell(_as_outcome(error))
        os._exit(0)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    if status == -signal.SIGALRM:
        return {"is_cut_off": True}
    outcome: Json = (
        json.loads(file.read_text())
        if file.exists()
        else {"error": f"it ended with status {status}"}
    )
    return outcome
