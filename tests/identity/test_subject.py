import importlib.metadata
import sys
from pathlib import Path

import pytest

from cellbench.core.errors import BadInput
from cellbench.core.program import Program
from cellbench.identity.subject import read_subject

SOURCES = {
    "pipelines/mine.py": "import yaml, sibling\nfrom project.ops import flip\nsize = 1\n",
    "pipelines/sibling.py": "import sys, sibling, loose.aug\nsys.path += ['src']\nimport moved\n",
    "pipelines/unrelated.py": "",
    "loose/aug.py": "from .ops import work\n",
    "loose/ops.py": "work = 1\n",
    "src/moved.py": "work = 1\n",
    "project/__init__.py": "",
    "project/ops.py": "flip = 1\n",
}


def subject(imports=("PIL",), python=sys.executable):
    source = str(Path("pipelines/mine.py").absolute())
    program = Program(python, "", {}, 1, "build", 1, list(imports), source, "pip install it")
    return read_subject("mine", program)


@pytest.fixture(autouse=True)
def sources(isolated):
    for name, text in SOURCES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)


def test_installed_libraries_are_known_by_version_and_other_code_by_hash():
    spec = subject().spec
    names = ("pillow", "pyyaml")
    assert spec["libraries"] == {name: importlib.metadata.version(name) for name in names}
    loose = {"loose/aug.py", "loose/ops.py"}
    assert set(spec["sources"]) == {"mine.py", "project", "sibling.py", "moved.py", *loose}


@pytest.mark.parametrize(
    ("name", "addition", "changes"),
    [
        ("pipelines/mine.py", "size = 2\n", True),
        ("pipelines/mine.py", "def broken(:\n", True),
        ("pipelines/sibling.py", "factor = 2\n", True),
        ("project/ops.py", "flip = 2\n", True),
        ("loose/ops.py", "work = 2\n", True),
        ("src/moved.py", "work = 2\n", True),
        ("pipelines/mine.py", "\n# a comment\r\n", False),
        ("pipelines/unrelated.py", "other = 2\n", False),
    ],
)
def test_only_an_edit_to_code_that_it_uses_changes_the_subject(name, addition, changes):
    before = subject()
    Path(name).write_text(SOURCES[name] + addition)
    assert (subject().spec != before.spec) == changes
    assert before.may_have_changed() == (name != "pipelines/unrelated.py")


def test_an_import_that_only_a_computed_path_could_find_is_refused():
    Path("pipelines/mine.py").write_text(
        "import os, sys\nsys.path.append(os.getenv('X'))\nimport far"
    )
    with pytest.raises(BadInput, match=r"imports far.*PYTHONPATH"):
        subject()


def test_an_absent_library_or_interpreter_is_named_with_its_remedy():
    with pytest.raises(BadInput, match=r"mine needs no_such_library.*pip install it"):
        subject(["no_such_library"])
    with pytest.raises(BadInput, match="/no/python could not list its libraries"):
        subject(python="/no/python")


def test_a_library_from_a_folder_and_its_requirements_identify_a_function():
    def install(name, version, requires="", content="1"):
        info = Path(f"site/{name}-1.dist-info")
        info.mkdir(parents=True, exist_ok=True)
        Path(f"site/{name}.py").write_text("")
        (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n{requires}")
        (info / "RECORD").write_text(f"{name}.py,sha256={content},0\n")
        return info

    def subject():
        program = Program(
            sys.executable,
            "",
            {"PYTHONPATH": "site"},
            1,
            "",
            1,
            ["mine"],
            None,
            "",
            follows_requirements=True,
        )
        return read_subject("a", program).spec

    install("theirs", "2.0")
    needs = "Requires-Dist: theirs>=1\nRequires-Dist: numpy; extra == 'more'\n"
    (install("mine", "1.0", needs) / "direct_url.json").write_text("{}")
    before = subject()
    assert before["libraries"] == {"mine": "1.0", "theirs": "2.0"}
    install("mine", "1.0", needs, content="2")
    assert subject()["sources"] != before["sources"]
