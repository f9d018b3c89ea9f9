import time
from pathlib import Path

import pytest

from cellbench.core.download import download
from cellbench.core.errors import BadInput
from support.cloud import serve_json


@pytest.fixture
def fetch(monkeypatch):
    """Asks a server that answers with these statuses in turn, and gives the file's content."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    answers = []

    def run(*statuses):
        answers[:] = [(status, f"answer {at}".encode()) for at, status in enumerate(statuses)]
        return download(f"{address}/a.hlo", Path("cache"), asks_again=True).read_text()

    with serve_json(lambda *_: answers.pop(0)) as address:
        yield run


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_fault_is_waited_out_and_then_the_cache_is_used(fetch, status, capsys):
    with pytest.raises(BadInput, match="cannot be fetched"):
        fetch(status, status, status)
    assert fetch(status, status, 200) == "answer 2"
    assert "Warning" not in capsys.readouterr().err
    assert fetch(status, status, status) == "answer 2"
    assert "the copy in the cache is used" in capsys.readouterr().err


@pytest.mark.parametrize("status", [403, 404])
def test_a_refusal_is_final_even_with_a_copy_in_the_cache(fetch, status):
    assert fetch(200) == "answer 0"
    with pytest.raises(BadInput, match="cannot be fetched"):
        fetch(status, 200)
