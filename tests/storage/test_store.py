import errno
import json
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cellbench.core.errors import BadInput
from cellbench.core.spec import differences, digest
from cellbench.storage.latest_request import (
    LatestRequest,
    read_latest_request,
    write_latest_request,
)
from cellbench.storage.record_file import DamagedRecord
from cellbench.storage.store import Store
from support.records import make_record

RECORD = make_record(throughput=123.0)


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "results")
    store.add(RECORD)
    return store


@pytest.mark.parametrize("has_hard_links", [True, False])
def test_a_cell_is_never_overwritten(store, monkeypatch, has_hard_links):
    def refuse(*_):
        raise OSError(errno.EPERM, "no hard links here")

    if not has_hard_links:
        monkeypatch.setattr(os, "link", refuse)
    store.add(make_record(seed=2))
    with pytest.raises(FileExistsError):
        store.add(make_record(throughput=999.0))
    assert store.read(RECORD.cell) == RECORD
    assert [path.name for path in store.root.rglob("*") if path.is_file()] == ["batch32.json"] * 2


def test_a_record_with_nan_is_not_written(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        Store(tmp_path).add(make_record(throughput=float("nan")))
    assert not Store(tmp_path).has(RECORD.cell)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: "[" * 100_000, "truncated"),
        (lambda text: "[]", "schema"),
        (lambda text: text.replace("123.0", "321.0"), "checksum"),
        (lambda text: text.replace("123.0", "NaN"), "not finite"),
        (lambda text: text.replace("123.0", "null"), "schema"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "newer cellbench"),
        (lambda text: json.dumps(make_record(seed=2).to_json()), "belongs at rgb/a/Flip/seed2"),
    ],
)
def test_damage_is_named(store, damage, message):
    path = store.path(RECORD.cell)
    path.write_text(damage(path.read_text()))
    with pytest.raises(DamagedRecord, match=message):
        store.read(RECORD.cell)


def test_a_checkout_that_changes_line_ends_does_no_damage(store):
    path = store.path(RECORD.cell)
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert store.read(RECORD.cell) == RECORD


def test_retiring_a_cell_twice_keeps_both(store):
    store.retire([RECORD.cell])
    store.add(make_record(throughput=5.0))
    store.retire([RECORD.cell])
    retired = [Store(folder).read(RECORD.cell) for folder in sorted(store.root.glob("retired/*"))]
    assert [record.metrics["throughput"]["value"] for record in retired] == [123.0, 5.0]
    assert store.families() == []


def test_a_failure_stands_until_it_is_cleared(store):
    store.add_attempt(RECORD.cell, "first", {})
    store.add_attempt(RECORD.cell, "second", {})
    assert store.last_failure(RECORD.cell) == "second"
    store.clear_failure(RECORD.cell)
    assert store.last_failure(RECORD.cell) is None


values = st.recursive(
    st.integers(2, 4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@given(values, values)
def test_specs_differ_exactly_when_their_digests_do(first, second):
    assert bool(list(differences(first, second))) == (digest(first) != digest(second))


def test_a_difference_shortens_hashes_and_nothing_else():
    stored, today = {"tree": "a" * 40, "file": "b" * 64}, {"tree": "c" * 40, "file": "d/" * 20}
    assert list(differences(stored, today)) == [
        f"file was {'b' * 12}…, is now {'d/' * 20}",
        f"tree was {'a' * 12}…, is now {'c' * 12}…",
    ]


def test_a_census_of_a_later_format_is_refused(store):
    write_latest_request(store, "rgb", LatestRequest())
    path = store.request_path("rgb")
    path.write_text(json.dumps({**json.loads(path.read_bytes()), "format": 2}))
    with pytest.raises(BadInput, match="a newer cellbench"):
        read_latest_request(store, "rgb")
