from pathlib import Path

import pytest

from cellbench.core.verdict import Check, Verdict
from cellbench.jobs.withdrawal import withdraw_earlier_verdict
from cellbench.report.verdict import write_verdict
from cellbench.storage.verdict_file import read_verdict

FOLDERS = ("results", "my out", "other")


@pytest.mark.parametrize(
    ("config", "overrides", "folder"),
    [
        (b"custom: {secnds: 1}", [], "results"),
        (b"results: my out\ncustom: {secnds: 1}", [], "my out"),
        (b"custom: {seconds: [\nresults: my out  # mine\n", [], "my out"),
        (b'{"device": "cpu", "results": "my out", ', [], "my out"),
        (b"# caf\xe9\nresults:\n  'my out'\n", [], "my out"),
        (b"# results: other\n\tdevice: cpu", [], "results"),
        (b"results: my out", ["nonsense", "results=other"], "other"),
        (None, [], "results"),
    ],
)
def test_a_broken_config_still_tells_whose_verdict_to_withdraw(config, overrides, folder):
    for name in FOLDERS:
        write_verdict(Verdict([Check("b", "n", "passed", "")]), Path(name, "verdict.json"))
    if config:
        Path("my.yaml").write_bytes(config)
    withdraw_earlier_verdict([Path("my.yaml")], overrides)
    results = {name: read_verdict(Path(name, "verdict.json")).result for name in FOLDERS}
    assert results == dict.fromkeys(FOLDERS, "pass") | {folder: "unconfirmed"}
