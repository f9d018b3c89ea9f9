"""One line for each finished cell: how it went, what is left, and for how long."""

import statistics
import time

from cellbench.core.errors import say
from cellbench.core.settling import describe_duration
from cellbench.plan.run_folder import RunFolder
from cellbench.plan.task import Task

_QUIET_SECONDS = 20
_quiet_until = [0.0]


def report_progress(
    run: RunFolder, task: Task, is_stored: bool, outcome: str, seconds: float
) -> None:
    # Each job is a process of its own, so the run's tally is a file. The machine lock guards it.
    with run.log("progress").open("a+", encoding="utf-8") as tally:
        tally.write(f"{int(is_stored)} {seconds:.2f} {task.cell.path}\n")
        tally.seek(0)
        entries = [line.split() for line in tally]
    done = task.cells_stored_before + sum(entry[0] == "1" for entry in entries)
    left = max(0, task.cells_due - len(entries))
    remaining = describe_duration(left * statistics.fmean(float(entry[1]) for entry in entries))
    outlook = f"{left} left, about {remaining}" if left else "0 left"
    if task.adds_seeds:
        outlook = f"{outlook}, then seeds as needed" if left else "now seeds as needed"
    say_of_cell(f"{done} done, {outlook}", task, outcome)


def say_of_cell(progress: str, task: Task, outcome: str) -> None:
    """One seed of a commit's benchmark tells little, so only the progress is said, now and then."""
    is_of_pair = task.sides or task.demands.aside
    if not (is_of_pair and task.demands.runs_a_copy and task.store.has(task.cell)):
        say(f"[{progress}] {task.cell}: {outcome}")
    elif time.monotonic() >= _quiet_until[0]:
        _quiet_until[0] = time.monotonic() + _QUIET_SECONDS
        say(f"[{progress}]" + " profiling what is slower" * bool(task.demands.aside))


def seconds_by_cell(run: RunFolder) -> dict[str, float]:
    """Of those that the run has measured, by their paths."""
    tally = run.log("progress")
    lines = tally.read_text("utf-8").splitlines() if tally.exists() else []
    return {path: float(seconds) for _, seconds, path in (line.split(" ", 2) for line in lines)}
