"""Parquet, streamed by Hugging Face's `datasets`."""

import functools
import glob
from typing import Any

import datasets
from torch.utils.data import DataLoader, default_collate

from cellbench.suites.augment.formats.members import NO_LABEL


def open_parquet(stream: dict[str, Any], prepare: Any, seed: int, **settings: Any) -> Any:
    files = [glob.escape(shard) for shard in stream["shards"]]
    columns = [name for name in (stream["image"], stream["label"]) if name]
    dataset = datasets.load_dataset("parquet", data_files=files, split="train", streaming=True)
    # Its own decoding would turn each image as its EXIF says.
    dataset = dataset.select_columns(columns).cast_column(columns[0], datasets.Image(decode=False))
    # By default, datasets 5.0 merges ten shards into one, and so leaves workers without any.
    dataset = dataset.shuffle(seed, buffer_size=stream["buffer"], max_buffer_input_shards=1)
    return DataLoader(dataset, collate_fn=functools.partial(_collate, stream, prepare), **settings)


def _collate(stream: dict[str, Any], prepare: Any, rows: list[dict[str, Any]]) -> Any:
    image, label = stream["image"], stream["label"]
    return default_collate([prepare(row[image]["bytes"], row.get(label, NO_LABEL)) for row in rows])
