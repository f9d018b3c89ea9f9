import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.suite import CellFailed
from cellbench.suites.inference.generation.prompts import read_prompts


def read(name, data, most=9):
    Path(name).write_bytes(data)
    return read_prompts(Path(name), most)


def asked(*texts):
    return [[{"role": "user", "content": text}] for text in texts]


def test_a_text_file_is_read_as_people_save_it():
    assert read("p.txt", "\ufeffone\r\n\r\n{dös}\r\n".encode()) == (asked("one", "{dös}"), 2)
    assert read("p.txt", b"a\nb\nc\nd", most=2) == (asked("a", "c"), 4)


@given(st.text().filter(str.strip))
def test_each_form_of_a_json_line_gives_its_prompt(text):
    forms = [text, {"prompt": text, "id": 1}, {"messages": asked(text)[0]}, asked(text)[0]]
    data = "\n".join(json.dumps(form, ensure_ascii=False) for form in forms).encode()
    assert read("p.jsonl", data) == (asked(text) * 4, 4)


@pytest.mark.parametrize(
    ("name", "data", "words"),
    [
        ("p.txt", b" \n", "it is empty"),
        ("p.txt", "one".encode("utf-16"), "UTF-8"),
        ("p.txt", "one".encode("utf-16-le"), "UTF-8"),
        ("p.csv", b"prompt\none", "cannot serve as prompts"),
        ("p.jsonl", b'"one"\n{"text": "two"}', "prompt 2 cannot be read"),
        ("p.jsonl", b'{"messages": []}', "prompt 1 cannot be read"),
        ("p.jsonl", b'"\\ud800"', "prompt 1 cannot be read"),
        pytest.param("p.jsonl", b"[" * 100_000, "prompt 1 cannot be read", id="deep"),
    ],
)
def test_another_file_is_refused(name, data, words):
    with pytest.raises(CellFailed, match=words):
        read(name, data)
