"""From raw files in the public formats to the files that drivers read."""

import gzip
import hashlib
import io
import json
import os
import shutil
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cellbench.config.arguments import ConfigArguments
from cellbench.core.errors import BadInput
from cellbench.plan.request import load_matrix
from cellbench.suites.models.data.arrays import open_arrays
from cellbench.suites.models.data.manifest import read_manifest
from support.web import serve

BEIJING = """No,year,month,day,hour,pm2.5,DEWP,TEMP,PRES,cbwd,Iws,Is,Ir
1,2010,1,1,0,NA,-21,-11,1021,NW,1.79,0,0
2,2010,1,1,1,10,-21,-12,1020,cv,4.92,0,0
3,2010,1,1,2,NA,-21,-11,1019,SE,6.71,0,0
4,2010,1,1,3,30,-21,-14,1019,NE,9.84,0,0
5,2010,1,1,4,NA,-20,-12,1018,NW,12.97,0,0
"""


def prepare(kind, **settings):
    return (
        load_matrix(ConfigArguments((), (f"{kind}={json.dumps(settings)}",))).family(kind).prepare()
    )


def overwrite_unseen(file):
    """It keeps its size and its date."""
    status = file.stat()
    file.write_bytes(bytes(status.st_size))
    os.utime(file, ns=(status.st_atime_ns, status.st_mtime_ns))


def convert(kind, content, **settings):
    Path("raw file").write_bytes(content)
    checksum = hashlib.sha256(content).hexdigest()
    return read_manifest(prepare(kind, data="raw file", sha256=checksum, **settings).manifest)


def tar_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


def higgs(rows=44):
    return "".join(f"{row % 2}," + ",".join([f"{row}"] * 28) + "\n" for row in range(rows)).encode()


def test_higgs_is_scaled_by_its_training_rows_and_gets_its_label_last():
    manifest = convert("dense", gzip.compress(higgs()), samples=10)
    train, test = (np.loadtxt(path, delimiter=",") for path in (manifest.train, manifest.test))
    assert (train.shape, test.shape) == ((10, 29), (2, 29))
    deviation = ((42**2 - 1) / 12) ** 0.5
    assert test[:, 0] == pytest.approx([21.5 / deviation, 22.5 / deviation], rel=1e-5)
    assert list(test[:, -1]) == [0, 1]


def test_beijing_has_its_gaps_filled_and_its_windows_predict_the_next_hour():
    manifest = convert("lstm", b"\xef\xbb\xbf" + BEIJING.replace("\n", "\r\n").encode(), past=2)
    table = pd.read_csv(manifest.train)
    assert ",".join(table) == (
        "year,month,day,hour,DEWP,TEMP,PRES,Iws,Is,Ir,cbwd_NE,cbwd_NW,cbwd_SE,cbwd_cv,pm2_5"
    )
    assert list(table["pm2_5"]) == [10, 10, 20, 30, 30]
    assert list(table["cbwd_NW"]) == [1, 0, 0, 0, 1]
    windows, labels = open_arrays(Path(manifest.arrays), "infer")
    assert (windows[:, :, -1].tolist(), labels.tolist()) == (
        [[10, 10], [10, 20], [20, 30]],
        [[20], [30], [30]],
    )


def test_sentences_are_tokenised_cut_and_dropped_by_the_protocols_rules():
    english = 'Hello, World 42!\nan "odd quote\n\ntab\there\na b\rc d e f g\n'
    german = "Grüße.\nx\nleer\nx\nv w\n"
    sides = {"en": english, "de": german}
    archive = tar_of(
        {f"training/news-commentary-v9.de-en.{k}": v.encode() for k, v in sides.items()}
    )
    manifest = convert("transformer", archive, max_tokens=5)
    assert Path(manifest.train).read_text() == "hello , world 42 !\tgr e .\na b c d e\tv w\n"
    source, target, labels = open_arrays(Path(manifest.arrays), "train")
    assert (target[1].tolist(), labels[1].tolist()) == ([2, 7, 8, 3], [7, 8, 3, 0])
    assert source.shape[1] == 5 + 2  # each side is padded for its own longest sentence


@pytest.mark.parametrize(
    "labels",
    ["n00000002\nn00000001\n", "ImageId,PredictionString\nb,n00000001 1 2\na,n00000002 3 4\n"],
)
def test_imagenet_is_sorted_into_classes_and_cropped(labels):
    images = {}
    for name, mode, colour in (("a.JPEG", "L", 200), ("b.JPEG", "RGB", (0, 0, 0))):
        Image.new(mode, (90, 50), colour).save(content := io.BytesIO(), "JPEG")
        images[name] = content.getvalue()
    Path("labels").write_text(labels)
    manifest = convert("cnn", tar_of(images), labels="labels", image_size=32)
    assert [Path(name).parts[-2:] for name in manifest.sha256] == [
        ("n00000001", "b.JPEG"),
        ("n00000002", "a.JPEG"),
    ]
    pixels, classes = open_arrays(Path(manifest.arrays), "train")
    assert pixels.shape == (2, 32, 32, 3)
    assert dict(zip(classes.tolist(), pixels.mean((1, 2, 3)), strict=True)) == {0: 0, 1: 200}


def test_a_download_is_checked_by_its_hash_and_fetched_once(tmp_path):
    Path("HIGGS.csv").write_bytes(higgs())
    checksum = hashlib.sha256(higgs()).hexdigest()
    with serve(tmp_path) as address:
        with pytest.raises(BadInput, match=f"not the published UCI HIGGS.*{checksum}"):
            prepare("dense", data=f"{address}/HIGGS.csv")
        with pytest.raises(BadInput, match="cannot be fetched"):
            prepare("dense", data=f"{address}/absent.csv")
    with pytest.raises(BadInput, match=f"is {checksum}, not 0000"):
        prepare("dense", data=f"{address}/HIGGS.csv", sha256="0" * 64)
    assert (
        "42 samples" in prepare("dense", data=f"{address}/HIGGS.csv", sha256=checksum).description
    )


@pytest.mark.parametrize(
    ("kind", "content", "message"),
    [
        ("dense", higgs() + b"1,2\n", "data row 45, column 3: is no finite number"),
        ("dense", higgs().replace(b"1,5,", b"7,5,"), "row 6, column 1: is no label"),
        ("dense", gzip.compress(higgs())[:-20], "is no comma-separated table"),
        ("dense", b"", "is no comma-separated table"),
        ("lstm", BEIJING.replace("TEMP", "T").encode(), r"lacks the column\(s\) TEMP"),
        ("lstm", BEIJING.encode(), "too few for a window of 24"),
        ("transformer", b"text", "not a whole tar archive"),
        ("cnn", tar_of({"a.JPEG": b""}), "'labels' must name"),
    ],
    ids=range(8),
)
def test_a_bad_raw_file_is_refused_with_its_place(kind, content, message):
    with pytest.raises(BadInput, match=message):
        convert(kind, content)


def test_a_prepared_root_is_used_as_it_is_and_an_edit_changes_its_digest(monkeypatch):
    stand_in = prepare("dense", samples=20)
    root = shutil.copytree(Path(read_manifest(stand_in.manifest).train).parents[1], Path("root"))
    monkeypatch.setenv("OPENNN_BENCH_DATA", "root")
    (root / "higgs" / ".cache").mkdir()
    assert prepare("dense").digest == stand_in.digest
    assert "stand-in" not in prepare("dense").description
    test = root / "higgs" / "higgs_test.csv"
    test.write_text("".join(test.read_text().splitlines(keepends=True)[1:]))
    assert prepare("dense").digest != stand_in.digest
    with pytest.raises(
        BadInput, match=r"OPENNN_BENCH_DATA: .* beijing_pm25_forecasting|beijing_pm25/"
    ):
        prepare("lstm")


@pytest.mark.parametrize("damage", [Path.unlink, overwrite_unseen])
@pytest.mark.parametrize("pattern", ["root/*/*train*", "arrays/train0.npy", "manifest.json"])
def test_a_damaged_file_of_the_cache_is_made_again(pattern, damage):
    dataset = prepare("dense", samples=64)
    [file] = dataset.manifest.parent.glob(pattern)
    whole = file.read_bytes()
    damage(file)
    assert prepare("dense", samples=64) == dataset
    assert file.read_bytes()[:-80] == whole[:-80]  # a manifest ends with the files' dates


def test_the_stand_ins_suit_a_driver_that_sizes_its_model_from_the_data():
    corpus = Path(read_manifest(prepare("transformer").manifest).train).read_text()
    for side in zip(*(line.split("\t") for line in corpus.splitlines()), strict=True):
        assert len({token for sentence in side for token in sentence.split()}) == 19_996
        assert max(len(sentence.split()) for sentence in side) == 128
    assert (pd.read_csv(read_manifest(prepare("lstm").manifest).train).nunique() > 1).all()
