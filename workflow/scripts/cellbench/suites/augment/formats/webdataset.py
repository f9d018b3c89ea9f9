"""WebDataset."""

import functools
import json
from typing import Any

import webdataset
from torch.utils.data import DataLoader

from cellbench.suites.augment.formats.members import NO_LABEL, members_ending_in


def open_webdataset(stream: dict[str, Any], prepare: Any, seed: int, **settings: Any) -> Any:
    dataset = webdataset.WebDataset(
        stream["shards"], shardshuffle=100, detshuffle=True, seed=seed, empty_check=False
    )
    dataset = dataset.compose(webdataset.detshuffle(stream["buffer"], stream["buffer"], seed))
    return DataLoader(dataset.map(functools.partial(_from_members, stream, prepare)), **settings)


def _from_members(stream: dict[str, Any], prepare: Any, members: dict[str, Any]) -> Any:
    def only(endings: str) -> Any:
        if len(found := members_ending_in(members, endings)) != 1:
            sample = f"{members['__key__']} in {members['__url__']}"
            raise ValueError(f"{sample} has {len(found)} members that end in {endings}")
        return members[found[0]]

    ending, _, field = (stream["label"] or "").partition(":")
    label: Any = json.loads(only(ending)) if ending else NO_LABEL
    return prepare(only(stream["image"]), label[field] if field else label)
