import sys
from pathlib import Path

from cellbench.core.lock import machine_lock
from cellbench.core.program import Program
from cellbench.meters.steps import run_steps

SUBJECT = """
import os
def main(assignment, reporter):
    reporter.imports_done()
    for step in assignment["steps"]:
        if step["crash"]:
            os.abort()
        reporter.step_done({"pid": os.getpid()})
"""


def outcomes_of(source, crashes):
    Path("subject.py").write_text(source)
    program = Program(sys.executable, "subject", {"PYTHONPATH": "."}, 1, "", 1, [], None, "")
    steps = [{"crash": crash} for crash in crashes]
    with machine_lock(exclusive=False) as lock, Path("log").open("wb") as log:
        return run_steps(program, {}, steps, None, log, lock, 60)


def test_one_process_takes_all_steps_and_a_crash_costs_only_its_own():
    first, second, crashed, last = outcomes_of(SUBJECT, [False, False, True, False])
    assert first["pid"] == second["pid"] != last["pid"]
    assert "crashed with signal 6" in crashed["error"]


def test_a_backend_that_cannot_be_imported_is_started_once():
    outcomes = outcomes_of("open('starts', 'a').write('x')\nimport no_such_module", [False] * 3)
    assert ["no_such_module" in outcome["error"] for outcome in outcomes] == [True] * 3
    assert Path("starts").read_text() == "x"
