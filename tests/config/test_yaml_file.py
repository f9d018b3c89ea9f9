import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.config.yaml_file import parse_yaml, read_yaml
from cellbench.core.errors import BadInput

words = st.text(st.characters(min_codepoint=32, max_codepoint=126), max_size=12)
documents = st.recursive(
    st.none() | words, lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=12
)


def explosion(template):
    return "a0: &a0 {x: 1}\n" + "".join(
        f"a{n}: &a{n} {template.replace('#', f'*a{n - 1}')}\n" for n in range(1, 40)
    )


@given(documents)
def test_json_reads_as_itself(content):
    assert parse_yaml(json.dumps(content), "f").content == content


@given(st.text("ab:-[]{}&*!<,'\"\n\t #?|%\0", max_size=30))
def test_any_text_gives_a_document_or_a_message(text):
    with contextlib.suppress(BadInput):
        assert parse_yaml(text, "f").origin == "f"


def test_scalars_are_not_guessed_at():
    content = parse_yaml("a: 010\nb: 1.10\nc: no\nd: 2024-01-01\ne:", "f").content
    assert content == {"a": "010", "b": "1.10", "c": "no", "d": "2024-01-01", "e": None}


def test_own_keys_win_over_merged_ones():
    content = parse_yaml("a: &a {x: 1, y: 2}\nb: {y: 3, <<: *a}", "f").content
    assert content["b"] == {"x": "1", "y": "3"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"a: 1\nb:\n  c: 1\n  c: 2\n", "line 4: duplicate key 'c', first given on line 3"),
        (b"a:\n\tb: 1\n", "line 2: .*not tabs"),
        (b"a: 1\nb: caf\xe9\n", "line 2: is not UTF-8"),
        ("a: 1".encode("utf-16"), "not UTF-8"),
        (b"a: &a [*a]", "no finished anchor"),
        (b"a: 1\n---\nb: 2", "line 2"),
        (b"[" * 100_000, "nest"),
        (b"[" * 21 + b"]" * 21, "nested more than 20"),
        (b"#" * (2**20 + 1), "larger than the limit of 1 MiB"),
        (explosion("[#, #, #, #, #]").encode(), "more than 50,000 values"),
        (explosion("{<<: [#, #, #, #, #]}").encode(), "more than 50,000 values"),
        (explosion("[#]").encode(), "nested more than 20"),
    ],
    ids=range(12),
)
def test_bad_files_are_refused_with_their_place(tmp_path, content, message):
    (tmp_path / "my.yaml").write_bytes(content)
    with pytest.raises(BadInput, match=f"my.yaml.*{message}"):
        read_yaml(tmp_path / "my.yaml")
