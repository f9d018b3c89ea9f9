"""Writes the samples of a pack, in the layout of each format."""

import io
import itertools
import json
import tarfile
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

Sample = tuple[bytes, str, int]  # its encoded bytes, its ending and its label
Shards = Iterable[Iterator[Sample]]
_ROWS_IN_A_GROUP = 100  # as Hugging Face writes images
_FEATURES = {"image": {"_type": "Image"}, "label": {"dtype": "int64", "_type": "Value"}}


def _write_webdataset(shards: Shards, folder: Path) -> None:
    keys = itertools.count()
    for number, samples in enumerate(shards):
        with tarfile.open(
            folder / f"shard-{number:06}.tar", "w", format=tarfile.USTAR_FORMAT
        ) as tar:
            for content, ending, label in samples:
                key = next(keys)
                for name, member in ((ending, content), ("cls", b"%d" % label)):
                    info = tarfile.TarInfo(f"{key:09}.{name}")
                    info.size = len(member)
                    tar.addfile(info, io.BytesIO(member))


def _write_parquet(shards: Shards, folder: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    image = pa.struct([("bytes", pa.binary()), ("path", pa.string())])
    metadata = {"huggingface": json.dumps({"info": {"features": _FEATURES}})}
    schema = pa.schema([("image", image), ("label", pa.int64())], metadata)
    for number, samples in enumerate(shards):
        path = folder / f"shard-{number:06}.parquet"
        with pq.ParquetWriter(path, schema, compression="none", use_dictionary=False) as writer:
            while group := list(itertools.islice(samples, _ROWS_IN_A_GROUP)):
                rows = [{"image": {"bytes": one[0]}, "label": one[2]} for one in group]
                writer.write_table(pa.Table.from_pylist(rows, schema))


def _write_litdata(shards: Shards, folder: Path) -> None:
    # Its `optimize` would start processes, and work in folders of its own.
    from litdata.streaming.writer import BinaryWriter

    writer, indices = BinaryWriter(str(folder), chunk_bytes="1TB"), itertools.count()
    for samples in shards:
        for content, _, label in samples:
            writer.add_item(next(indices), (content, label))
        writer.write_chunk(on_done=True)
    writer.write_chunks_index()
    writer.merge()


WRITERS: dict[str, Callable[[Shards, Path], None]] = {
    "webdataset": _write_webdataset,
    "parquet": _write_parquet,
    "litdata": _write_litdata,
}
