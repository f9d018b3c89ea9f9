from pathlib import Path
from xml.etree import ElementTree

import pytest

from cellbench.core.errors import BadInput
from cellbench.core.verdict import Check, Verdict
from cellbench.report.verdict import write_verdict
from cellbench.storage.verdict_file import read_verdict


@pytest.mark.parametrize(
    ("outcomes", "result", "junit"),
    [
        (["passed", "not assessed"], "pass", ["0", "0", "1"]),
        (["not assessed"], "unconfirmed", ["0", "1", "1"]),
        (["passed", "unconfirmed"], "unconfirmed", ["0", "1", "0"]),
        (["unconfirmed", "regression"], "fail", ["1", "1", "0"]),
    ],
)
def test_every_form_gives_the_same_verdict(outcomes, result, junit):
    write_verdict(Verdict([Check("b", "n", one, "d") for one in outcomes]), Path("verdict.json"))
    assert read_verdict(Path("verdict.json")).result == result
    suite = ElementTree.parse("verdict.xml").find("testsuite")
    assert [suite.get(name) for name in ("failures", "errors", "skipped")] == junit
    assert result.capitalize() in Path("verdict.md").read_text().splitlines()[0]


def test_a_users_words_stay_text():
    words = "<img src=x> | [a](b) @team\n\x1b"
    write_verdict(Verdict([Check("b", "n", "failed", words)]), Path("verdict.json"))
    assert r"\<img src=x\> \| \[a\](b) @" + "\u200bteam" in Path("verdict.md").read_text()
    assert "<img src=x>" in ElementTree.parse("verdict.xml").find(".//failure").get("message")


@pytest.mark.parametrize("content", ["", "[]", '{"checks": [{"outcome": "passed"}]}'])
def test_a_damaged_verdict_is_no_pass(content):
    Path("verdict.json").write_text(content)
    with pytest.raises(BadInput, match="not a whole verdict"):
        read_verdict(Path("verdict.json"))
