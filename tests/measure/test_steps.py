import sys
from pathlib import Path

from cellbench.core.program import Program
from cellbench.measure.steps import run_steps
from cellbench.storage.lock import machine_lock

SUBJECT = """
import os
def main(assignment, reporter):
    reporter.imports_done()
    for step in assignment["steps"]:
        if step["crash"]:
            os.abort()
        reporter.step_done({"pid": os.getpid()})
"""


def outcomes_of(source, groups):
    Path("subject.py").write_text(source)
    program = Program(sys.executable, "subject", {"PYTHONPATH": "."}, 1, "", 1, [], None, "")
    steps = [{"crash": group == "!", "group": group} for group in groups]
    with machine_lock(exclusive=False) as lock, Path("log").open("wb") as log:
        return run_steps(program, {}, steps, None, log, lock, 60)


def test_one_process_takes_all_steps_and_a_crash_costs_only_its_group():
    first, second, crashed, last, skipped = outcomes_of(SUBJECT, "ab!c!")
    assert first["pid"] == second["pid"] != last["pid"]
    assert "crashed with signal 6" in crashed["error"]
    assert skipped["error"].startswith("not tried")


def test_a_backend_that_cannot_be_imported_is_started_once():
    outcomes = outcomes_of("open('starts', 'a').write('x')\nimport no_such_module", "abc")
    assert ["no_such_module" in outcome["error"] for outcome in outcomes] == [True] * 3
    assert Path("starts").read_text() == "x"
