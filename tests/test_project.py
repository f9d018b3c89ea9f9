"""The project's files agree with each other."""

import ast
import re
import subprocess
import sys

import pytest
import yaml

from cellbench import WORKFLOW_ROOT
from cellbench.plan.suites import registry

PACKAGE = WORKFLOW_ROOT / "workflow" / "scripts" / "cellbench"
# Each may import from those after it.
ORDER = [
    "cli",
    "cloud",
    "jobs",
    "suites",
    "report",
    "analysis",
    "measure",
    "plan",
    "identity",
    "meters",
    "config",
    "storage",
    "worker",
    "core",
]
MAY_IMPORT = {layer: {*ORDER[at:]} for at, layer in enumerate(ORDER)}
MAY_IMPORT["suites"].add("suite")


LAYERS = {path.stem for path in PACKAGE.glob("[!_]*")}


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.ImportFrom):
            assert not node.level, "a relative import would hide its layer"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for layer, allowed in MAY_IMPORT.items():
        for source in (PACKAGE / layer).rglob("*.py"):
            nodes = ast.walk(ast.parse(source.read_bytes()))
            used = {name.split(".")[1] for name in imported(nodes) if name.startswith("cellbench.")}
            assert used & LAYERS <= allowed, source


def test_nothing_outside_the_suites_imports_one_or_names_one():
    families = {*registry().defaults} - {"custom"}  # which is also a plain word
    names = [*families, "augment", "model_rate", "stud(y|ies)", "[\"'`](custom|models)"]
    pattern = re.compile(rf"(?i)(?<![a-z])({'|'.join(names)})(?![a-z])|cellbench\.suites\.")
    for file in PACKAGE.rglob("*.*"):
        if not {"suites", "__pycache__"} & {*file.relative_to(PACKAGE).parts}:
            lines = filter(pattern.search, file.read_text().splitlines())
            assert [line for line in lines if not line.endswith("# as stored")] == [], file


def test_no_suite_imports_another():
    suites = [folder.name for folder in (PACKAGE / "suites").glob("[!_]*/")]
    for suite in suites:
        for source in (PACKAGE / "suites" / suite).rglob("*.py"):
            named = set(re.findall(r"cellbench\.suites\.(\w+)", source.read_text()))
            assert named & set(suites) <= {suite}, source


@pytest.mark.parametrize("suite", ["inference", "training"])
def test_a_suite_needs_only_the_public_interface(suite):
    for source in (PACKAGE / "suites" / suite).rglob("*.py"):
        names = imported(ast.walk(ast.parse(source.read_bytes())))
        own = ("cellbench.suite.", f"cellbench.suites.{suite}.")
        assert [n for n in names if n.startswith("cellbench") and not n.startswith(own)] == []


def test_the_generated_tables_are_current_and_explain_every_key():
    code = "import update; print(update.write_tables(), end='')"  # other tests add suites
    tables = subprocess.check_output(
        [sys.executable, "-Bc", code], cwd=WORKFLOW_ROOT / "docs"
    ).decode()
    assert tables == (WORKFLOW_ROOT / "docs" / "tables.md").read_text(), "run docs/update.py"
    defaults = yaml.safe_load((WORKFLOW_ROOT / "config" / "config.yaml").read_text())
    sections = [defaults, defaults.pop("cloud"), *registry().defaults.values()]
    explained = set(re.findall(r"(?m)^\| `(\w+)` \| .+ \| \S.* \|$", tables))
    assert {key for own in sections for key in own} <= explained


def test_the_manual_stays_short():
    pages = [WORKFLOW_ROOT / "README.md", *WORKFLOW_ROOT.glob("docs/*.md")]
    written = (page.read_text().split() for page in pages if page.name != "tables.md")
    assert sum(map(len, written)) <= 18_000


def test_links_between_docs_lead_somewhere():
    for page in [*WORKFLOW_ROOT.glob("*.md"), *WORKFLOW_ROOT.glob("[!.]*/*.md")]:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text().lower())
    return {re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings}
