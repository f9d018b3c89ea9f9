from pathlib import Path

import pytest

from cellbench.storage.bucket import BucketError, check_address
from cellbench.storage.mirror import pull, push, try_push
from cellbench.storage.store import Store
from support.cloud import error
from support.records import make_record

NAME = "run/rgb/a/Flip/seed1/batch32.json"
CELL = make_record().cell


def machine(name):
    return Store(Path(name, "copy"), "gs://bench/run")


def throughput(store):
    return store.read(CELL).metrics["throughput"]["value"]


@pytest.mark.parametrize("is_a_race", [False, True])
def test_the_first_upload_of_a_cell_holds_and_the_other_is_retired(storage, is_a_race):
    first, second = machine("first"), machine("second")
    first.add(make_record(throughput=1.0))
    second.add(make_record(throughput=2.0))
    push(first)
    if is_a_race:  # it looks absent until the upload
        answers = [error(404, "notFound", "absent")]
        storage.intercept = lambda method, *_: method == "GET" and answers and answers.pop()
    push(second)
    assert storage.read(NAME) == first.path(CELL).read_bytes()
    assert throughput(second) == 1
    [folder] = second.root.glob("retired/*")
    assert throughput(Store(folder)) == 2


def test_a_cell_waits_out_an_outage(storage, capsys):
    store = machine("here")
    store.add(make_record())
    storage.intercept = lambda *_: error(403, "forbidden", "the door is shut")
    try_push(store)
    assert "The cell is safe" in capsys.readouterr().err
    assert (store.unsent(), storage.names()) == ([CELL], [])
    faults = [error(503, "backendError", "for a moment")]
    storage.intercept = lambda method, *_: method == "POST" and faults and faults.pop()
    pull(store)
    assert (store.unsent(), storage.names(), faults) == ([], [NAME], [])
    assert store.has(CELL)


def test_a_cell_that_another_machine_retired_and_measured_again_is_followed(storage):
    here, there = machine("here"), machine("there")
    here.add(make_record(throughput=1.0))
    push(here)
    pull(there)
    old = storage.read(NAME)
    there.retire([CELL])
    [retired] = storage.names()
    assert retired.startswith("run/retired/") and storage.read(retired) == old
    pull(here)
    assert not here.has(CELL) and storage.names() == [retired]
    there.add(make_record(throughput=2.0))
    push(there)
    pull(here)
    assert throughput(here) == 2


def test_a_missing_bucket_is_not_an_empty_store(storage):
    with pytest.raises(BucketError, match="bucket's name"):
        pull(Store(Path("copy"), "gs://mistyped/run"))


def test_addresses():
    assert check_address(" GS://my-bucket/a b/v1.2/") == "gs://my-bucket/a b/v1.2"
    for wrong in ("gs://", "s3://bucket/a", "gs://bucket/../a", "gs://bucket//a", "gs://bucket/*"):
        with pytest.raises(ValueError, match="gs://BUCKET"):
            check_address(wrong)
