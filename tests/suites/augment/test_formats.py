"""Formats and decoders, measured together; cold reads; and the code that is printed for a row."""

import itertools
import json
import re
import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from torch.utils.data import get_worker_info

from cellbench.core.errors import BadInput
from cellbench.storage.store import Store
from cellbench.suites.augment import page_cache
from cellbench.suites.augment.catalog import builtin_recipes, more_recipes
from cellbench.suites.augment.code.writer import write_code
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import read_manifest
from cellbench.suites.augment.libraries import LIBRARIES
from cellbench.suites.augment.loader import open_batches, open_stream
from cellbench.suites.augment.page_cache import judge_cold, read_through
from cellbench.suites.augment.preflight.reading import one_epoch
from support import jobs
from support.images import backend_of
from support.project import BIN
from support.records import make_record
from support.shards import jpeg, write_members, write_parquet, write_tar

pytestmark = pytest.mark.heavy
# It hides cellbench, as an environment without it would.
RUN = """
import runpy, sys, numpy
sys.modules["cellbench"] = None
batches = list(runpy.run_path("printed.py")["batches"]())
numpy.savez("out", images=numpy.concatenate([b[0].float() for b in batches[-1:]]),
            means=[b[0].float().mean() for b in batches],
            labels=numpy.concatenate([b[1] for b in batches]))
"""


def configure(**rgb):
    section = {"seeds": 1, "batch": 2, "size": 32, "workers": 1, "prefetch": 1, "limit": 12}
    section |= {"implementations": "pillow_cpu", "recipes": "Resize", **rgb}
    jobs.write("my.yaml", json.dumps({"device": "cpu", "busy_limit": 1, "rgb": section}))


def run_printed(record):
    Path("printed.py").write_text(write_code([record]))
    subprocess.run([sys.executable, "-c", RUN], check=True)
    return np.load("out.npz")


def planned_record(**rgb):
    """With the work and the reading of a real cell, but not measured."""
    configure(**rgb)
    request = jobs.request()
    cell, family = request.cells[0], request.matrix.family("rgb")
    return record_of(family, cell, family.prepare())


def record_of(family, cell, dataset):
    assignment, made = family.assignment(cell, dataset), make_record(batch=cell.batch)
    library = LIBRARIES[cell.implementation]
    subject = {"backend": cell.implementation, "revision": library.revision, "env": {}}
    spec = replace(made.spec, work={"device": "cpu", **family.work(cell)}, subject=subject)
    return replace(
        made, cell=cell, spec=spec, provenance={"reading": assignment["reading"]}
    ), assignment


@pytest.mark.slow
def test_formats_and_decoders_are_ranked_in_one_heat(capsys):
    configure(format=["files", "webdataset", "parquet", "litdata"], decoder=["pyvips", "pillow"])
    records = jobs.measure().records
    assert len(records) == 8 and not any(record.reasons for record in records)
    assert len({record.provenance["schedule"]["heat"] for record in records}) == 1
    assert [record.gates["every_sample"]["passed"] for record in records[2:]] == [True] * 6
    jobs.publish(Store(Path("results")))
    ranking = pd.read_csv("results/rgb/ranking.csv")
    assert len({*zip(ranking["format"], ranking["decoder"], strict=True)}) == 8
    assert (ranking["ratio"] == 1).sum() == 1 and (ranking["disk_bytes"] > 0).all()
    command = shlex.split(re.search("For its code: (.*)", capsys.readouterr().out)[1])
    fastest = ranking.loc[ranking["ratio"].idxmax()]
    assert b"def batches(" in subprocess.check_output([BIN / command[0], *command[1:]])
    assert Path(command[-1]).parts[-5] == fastest["family"]
    page = Path("results/report.html").read_text()
    assert "chunks, then within each" in page and page.count("def batches(") == 1 + 8
    assert "<th>Format</th><th>Decoder</th><th class" in page and "; implementation: " in page
    assert len(run_printed(records[-1])["labels"]) == 12


@pytest.mark.slow
@pytest.mark.parametrize("data", ["shards", "a.parquet"])
def test_the_users_own_shards_are_streamed_with_their_labels(data):
    write_tar("shards/0.tar", range(5))
    write_tar("shards/1.tar", range(5, 8))
    write_parquet("a.parquet", range(8))
    configure(data=data, workers=2)
    record = jobs.measure().record
    assert record.gates["every_sample"]["detail"].endswith("8 samples once, with 0, 2, 3 workers")
    assert sorted(run_printed(record)["labels"]) == list(range(8))


def readers_in_the_window(**rgb):
    """How many of the timed batches each worker gives."""
    _, assignment = planned_record(**rgb)
    context = Context.from_json(assignment["context"])
    batches = open_stream(context, lambda content, label: get_worker_info().id)
    end = context.warmup_batches + context.measured_batches
    timed = list(itertools.islice(batches, context.warmup_batches, end))
    assert [len(batch) for batch in timed] == [context.batch] * context.measured_batches
    return Counter(int(batch[0]) for batch in timed)


@pytest.mark.parametrize(("write", "ending"), [(write_tar, "tar"), (write_parquet, "parquet")])
@pytest.mark.parametrize(
    ("counts", "batches"),
    [([7], {0: 20}), ([4, 4], {0: 10, 1: 10}), ([3, 3, 3], {0: 13, 1: 7}), ([1, 9], {0: 2, 1: 18})],
)
def test_workers_share_the_window_as_they_share_an_epoch(write, ending, counts, batches):
    Path("shards").mkdir()
    for at, count in enumerate(counts):
        write(f"shards/{at}.{ending}", range(count))
    assert readers_in_the_window(data="shards", workers=2) == batches


@pytest.mark.parametrize("name", ["webdataset", "parquet", "litdata"])
def test_a_pack_gives_each_worker_the_same_share_of_an_epoch(name):
    _, assignment = planned_record(format=name, workers=3, limit=18)
    context = Context.from_json(assignment["context"])
    context = replace(context, stream=one_epoch(context.stream))
    batches = open_stream(context, lambda content, label: get_worker_info().id)
    assert Counter(int(one) for batch in batches for one in batch) == {0: 6, 1: 6, 2: 6}


def test_parquet_shards_are_not_merged():
    Path("shards").mkdir()
    for at in range(3):
        write_parquet(f"shards/{at}.parquet", [at] * 2)
    record, _ = planned_record(data="shards", workers=0)
    assert len(list(itertools.groupby(run_printed(record)["labels"]))) == 3


@pytest.mark.slow
@pytest.mark.parametrize("format_name", ["webdataset", "parquet"])
def test_labels_that_are_no_numbers_are_never_taken_for_a_class(format_name):
    write_members("shards/0.tar", {"0.jpg": jpeg(0), "0.json": b'{"label": "ants"}'})
    configure(data="shards", format=format_name)
    assert run_printed(jobs.measure().record)["labels"].tolist() == [-1]


@pytest.mark.slow
def test_members_with_more_dots_are_streamed_with_their_labels():
    members = {"a.b.jpg": jpeg(1), "a.b.cls": b"1", "2.v1.5.JPG": jpeg(2), "2.cls": b"2"}
    write_members("shards/a.tar", members | {"__meta__/x.json": b"{}", "./._a.jpg": b""})
    configure(data="shards")
    record = jobs.measure().record
    assert record.gates["every_sample"]["passed"]
    assert sorted(run_printed(record)["labels"]) == [1, 2]


def test_a_printed_batch_is_not_overwritten_by_the_next():
    record, _ = planned_record(limit=4, workers=0)
    first, second = run_printed(record)["means"]
    assert first != second


def test_a_cold_cell_reads_no_file_twice_and_keeps_the_kernels_count():
    configure(page_cache="cold")
    with pytest.raises(BadInput, match="needs 26 images, and there are 12"):
        jobs.measure()
    configure(page_cache="cold", limit=26)
    record = jobs.measure().record
    evidence = record.provenance["cold_reads"]
    assert record.provenance["files_read"] == 26 and record.provenance["schedule"] == {
        "method": "apart"
    }
    is_cold = evidence["storage_bytes"] >= 0.9 * evidence["sample_bytes"]  # unless it lies on tmpfs
    assert bool(record.reasons) != is_cold


def test_files_that_leave_the_page_cache_are_an_objection(monkeypatch):
    def read_with_no_room(paths):
        read_through(paths)
        page_cache.drop_pages(paths)

    Path("shard").write_bytes(b"1" * 2**20)
    assert page_cache.warm(["shard"]) == []
    page_cache.drop_pages(["shard"])
    before = page_cache.storage_bytes()
    read_with_no_room(["shard"])
    if page_cache.storage_bytes() == before:
        pytest.skip("this folder lies in memory")
    monkeypatch.setattr(page_cache, "read_through", read_with_no_room)
    assert page_cache.warm(["shard"])[0].startswith("not warm")


def test_bytes_that_came_from_memory_are_an_objection():
    assert judge_cold([5, 25, 105], 100, 80)[1] == []
    assert "only 10% " in judge_cold([0, 0, 10], 100, 80)[1][0]
    assert "read ahead" in judge_cold([0, 100, 110], 100, 80)[1][0]
    assert "not verified" in judge_cold([None] * 3, 100, 80)[1][0]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("implementation", "decoder"),
    [
        ("pillow_cpu", "torchcodec"),
        ("torchvision_cpu", "simplejpeg_reduced"),
        ("kornia_cpu", "own"),
        ("albumentationsx_cpu", "own"),
        ("dali_cpu", "own"),
    ],
)
def test_the_printed_code_gives_the_measured_pixels(implementation, decoder):
    chain = [{"SmallestMaxSize": {"pixels": 64}}, "CenterCrop", "Affine", "VerticalFlip"]
    settings = {"limit": 1, "batch": 1, "size": "48x32", "recipes": [{"Mine": chain}]}
    record, assignment = planned_record(implementations=implementation, decoder=decoder, **settings)
    files = read_manifest(Path(assignment["manifest"])).files
    context = replace(Context.from_json(assignment["context"]), workers=0)
    measured = next(open_batches(backend_of(implementation), context, files))
    assert measured.shape == (1, 3, 48, 32)
    assert np.array_equal(run_printed(record)["images"], measured.float())


@pytest.mark.parametrize("implementation", ["torchvision_cpu", "kornia_cpu"])
def test_the_printed_code_mixes_labels_with_their_images(implementation):
    chain = ["Resize", "RandAugment", "Mixup", "CutMix"]
    record, _ = planned_record(implementations=implementation, recipes=[{"Mine": chain}], batch=4)
    labels = run_printed(record)["labels"]
    assert labels.shape == (12, 1000) and np.allclose(labels.sum(1), 1)


def test_every_row_prints_code_that_defines_all_its_names():
    configure(implementations="all", recipes=[*builtin_recipes(), *more_recipes("rgb")], limit=1)
    family = jobs.request().matrix.family("rgb")
    dataset, family.device_kind = family.prepare(), "cuda"
    for at, cell in enumerate(c for c in family.cells() if LIBRARIES[c.row[0]].is_printed):
        code = write_code([record_of(family, cell, dataset)[0]])
        assert "import cellbench" not in code and "from cellbench" not in code
        jobs.write(f"printed/{cell.implementation}_{cell.recipe}_{at}.py", code)
    subprocess.run([BIN / "ruff", "check", "--isolated", "--select=F,E9", "printed"], check=True)


def test_the_command_prints_a_cells_code_and_refuses_others(project):
    project.measure()
    assert "def batches(" in project.cellbench("code", "results/rgb/pillow_cpu/HorizontalFlip")
    assert "is not a whole cell" in project.cellbench("code", "my.yaml", status=2)
    assert "is no cell" in project.cellbench("code", "results", status=2)
