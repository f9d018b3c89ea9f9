"""A results folder can be mailed: no file in it holds a token that the run was given."""

import json
import sys
import zipfile

import pytest

from support.project import BIN
from support.web import serve

FLAG, DECLARED, INHERITED, IN_URL = TOKENS = [f"made-up-{n}-token" for n in ("a", "b", "c", "d")]
TELLS_ALL = """
    import os, sys, time
    print(sys.argv, os.environ, file=sys.stderr)
    def build(context):
        assert os.environ["MY_TOKEN"].startswith("made-up")
        if context.seed == 2: raise OSError(f"{os.environ['MY_TOKEN']} is refused")
        return lambda: None
"""


@pytest.fixture(autouse=True)
def inherited(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", INHERITED)


def leaks(folder):
    files = [path for path in folder.rglob("*") if path.is_file()]
    assert len(files) > 10
    return [(path, one) for path in files for one in TOKENS if one.encode() in path.read_bytes()]


def test_snakemake_stores_none_and_another_token_makes_a_cell_stale(project):
    def configure(flag, declared):
        command = {"command": f"{sys.executable} mine.py --token {flag}"}
        project.configure(
            families=["custom"],
            implementations={"mine": {"backend": "python", "env": {"MY_TOKEN": declared}}},
            custom={
                "implementations": ["mine"],
                "recipes": {"function": "mine.py:build", "command": command},
                **{"seeds": [1, 2], "seconds": 0, "steps": 1},
            },
        )

    project.write("mine.py", TELLS_ALL)
    configure(FLAG, DECLARED)
    assert "OSError: *** is refused" in project.snakemake("gate", ok=False)
    assert leaks(project.results) == []
    assert len(project.status()["done"]) == 3
    configure("made-up-other", DECLARED)
    assert len(project.status()["stale"]) == 2
    configure(FLAG, "made-up-other")
    assert len(project.status()["stale"]) == 3


@pytest.mark.slow
def test_feed_stores_none_and_its_script_gets_the_real_one(project):
    script = f"""
        import os, sys, time, torch
        print(sys.argv, os.environ)
        assert [sys.argv[2][::-1], os.environ["MY_TOKEN"][::-1]] == {[FLAG[::-1], DECLARED[::-1]]}
        for batch in torch.utils.data.DataLoader(range(99), shuffle=True): time.sleep(0.002)
    """
    project.write("train.py", script)
    brief = "--set=training={seeds: [1], seconds: 0, warmup_seconds: 0}"
    command = [f"MY_TOKEN={DECLARED}", sys.executable, "train.py", "--token", FLAG]
    project.run([BIN / "cellbench", "feed", "--device=cpu", brief, "--", *command], 0)
    results = project.root / ".cellbench/feed"
    assert leaks(results) == [] and "--token ***" in (results / "report.html").read_text()
    again = [*project.snakemake_command()[:-1], results / "config.yaml"]
    assert "stands for a secret" in project.run(again, None)


@pytest.mark.slow
def test_against_stores_none(project, tmp_path):
    (tmp_path / "web").mkdir()
    with zipfile.ZipFile(tmp_path / "web/extra-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("extra.py", "")
        wheel.writestr(
            "extra-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: extra\nVersion: 1"
        )
        wheel.writestr("extra-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        wheel.writestr("extra-1.dist-info/RECORD", "")
    project.write("mine.py", TELLS_ALL.replace("import os,", "import extra, os,"))
    project.commit()
    sides = {name: {"env": {"MY_TOKEN": DECLARED}} for name in ("before", "after")}
    with serve(tmp_path / "web") as address:
        url = f"{address.replace('://', f'://me:{IN_URL}@')}/extra-1-py3-none-any.whl"
        words = ["--with", f"extra @ {url}", "--command", f"python mine.py --token {FLAG}"]
        words += ["--set", f"implementations={json.dumps(sides)}", "--budget", "0"]
        words += ["--set", "custom={seeds: [1, 2], steps: 1}", "--bench", "mine.py:build"]
        project.run([BIN / "cellbench", "against", "HEAD", *words], 3)
    results = project.root / ".cellbench/against"
    assert len([*results.glob("custom/*/*/seed*/batch1.json")]) == 3 and leaks(results) == []
