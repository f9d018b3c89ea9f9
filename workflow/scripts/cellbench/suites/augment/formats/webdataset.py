"""WebDataset."""

import functools
import json
from typing import Any

import webdataset
from torch.utils.data import DataLoader


def open_webdataset(
    stream: dict[str, Any], prepare: Any, seed: int, epochs: int, **settings: Any
) -> Any:
    dataset = webdataset.WebDataset(
        stream["shards"] * epochs, shardshuffle=100, detshuffle=True, seed=seed, empty_check=False
    )
    dataset = dataset.compose(webdataset.detshuffle(stream["buffer"], stream["buffer"], seed))
    return DataLoader(dataset.map(functools.partial(_from_members, stream, prepare)), **settings)


def _from_members(stream: dict[str, Any], prepare: Any, members: dict[str, Any]) -> Any:
    endings = [ending for ending in stream["image"].split(";") if ending in members]
    if not endings:
        raise ValueError(f"{members['__key__']} in {members['__url__']} has no image")
    member, _, field = (stream["label"] or "").partition(":")
    label: Any = json.loads(members[member]) if member else 0
    return prepare(members[endings[0]], label[field] if field else label)
