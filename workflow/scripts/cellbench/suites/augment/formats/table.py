"""The storage formats. Nothing here imports one's library until it is used."""

import importlib
from dataclasses import dataclass
from typing import Any

FILES = "files"


@dataclass(frozen=True)
class Format:
    name: str  # also its module and its extra
    imports: tuple[str, ...]
    shuffle: str  # with the length of its {buffer}
    image: str = "image"  # the keys in a pack
    label: str = "label"

    def load(self) -> Any:
        return importlib.import_module(f"{__package__}.{self.name}")


FORMATS = {
    one.name: one
    for one in (
        Format(FILES, (), "every file, freely"),
        Format(
            "webdataset",
            ("webdataset",),
            "shards, then a buffer of {buffer:,}",
            image="jpg;png;webp;img",
            label="cls",
        ),
        Format("parquet", ("datasets", "pyarrow"), "shards, then a buffer of {buffer:,}"),
        Format("litdata", ("litdata",), "chunks, then within each"),
    )
}
