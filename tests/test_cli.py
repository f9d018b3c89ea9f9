"""Commands that only read a results folder."""

import re

import pytest

from cellbench import WORKFLOW_ROOT
from cellbench.core.verdict import Check, Verdict
from cellbench.report.verdict import write_verdict
from cellbench.storage.latest_request import LatestRequest, write_latest_request
from cellbench.storage.mirror import push
from cellbench.storage.store import Store
from support.project import BIN
from support.records import make_record


def pass_gate(store):
    store.add(make_record())
    write_latest_request(store, "rgb", LatestRequest())
    check = Check("rgb/a/Flip/batch32", "shape", "passed", "")
    write_verdict(Verdict([check], fingerprint=store.fingerprint()), store.verdict_path)


def test_a_pass_does_not_cover_cells_that_came_after_it(project):
    pass_gate(store := Store(project.results))
    project.cellbench("gate", "results")
    store.add(make_record(seed=2))
    assert "changed since they passed" in project.cellbench("gate", "results", status=3)


def test_a_pass_holds_on_another_machine(project, storage, tmp_path):
    pass_gate(store := Store(tmp_path / "elsewhere", "gs://bench/run"))
    push(store)
    assert "Pass: of 1 checked row, 1 passed" in project.cellbench("gate", "gs://bench/run")


def test_a_path_may_climb(project):
    Store(project.results).add(make_record())
    assert "rgb cells: 1 done" in project.cellbench("show", "results/rgb/a/..")


@pytest.mark.parametrize("command", ["show", "gate"])
def test_the_home_of_no_user_is_a_path_that_is_absent(project, command):
    assert "~no-such-user" in project.cellbench(command, "~no-such-user/results", status=2)


def test_help_leads_with_the_readmes_questions_and_lists_every_command(project):
    printed = project.cellbench("--help")
    questions = [line for line in printed.splitlines() if line.endswith("?")]
    assert questions == re.findall(
        r"(?m)^\*\*\[(.*\?)\]", (WORKFLOW_ROOT / "README.md").read_text()
    )
    assert len(questions) == 5 and printed.index("  infer ") < printed.index("  init ")
    choices = re.findall(
        r"'(\w+)'", project.cellbench("nothing", status=2).partition("choose from")[2]
    )
    hidden = {name for name in choices if f"\n  {name} " not in printed}
    assert hidden == {"check", "status", "retire", "launch", "baseline"}
    assert "snakemake" not in printed
    project.cellbench("init", ".")
    printed = project.cellbench("--help")
    assert "snakemake" in printed and all(f"\n  {name} " in printed for name in choices)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("words", "start"),
    [
        (["images", ".", "--image-size", "x"], "--image-size: 'x' will not do"),
        (["infer", "m.onnx", "--latency", "3"], "--latency: '3' will not do"),
        (["feed", "--set", "training={second: 1}", "--", "true"], "--set training.second: unkn"),
    ],
)
def test_a_short_commands_error_names_what_was_typed_and_nothing_else(project, words, start):
    [line] = project.run([BIN / "cellbench", *words], 2).splitlines()
    assert line.startswith(f"cellbench: {start}")
