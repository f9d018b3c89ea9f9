"""WebDataset shards and Parquet files that the user already has."""

import itertools
import json
import os
import re
import tarfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.core.errors import BadInput
from cellbench.core.spec import Json
from cellbench.suites.augment.data.listing import is_chosen
from cellbench.suites.augment.formats.members import NO_LABEL, members_ending_in, split_name

_PICTURES = ("jpg", "jpeg", "png", "webp", "tif", "tiff", "bmp", "avif")
_FORMATS = {
    ".tar": "webdataset",
    ".tar.gz": "webdataset",
    ".tgz": "webdataset",
    ".parquet": "parquet",
}
_LABELS = ("label", "cls", "labels", "class", "fine_label")
_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_MOST_SHARDS = 100_000


@dataclass(frozen=True)
class FoundShards:
    format: str
    paths: list[Path]
    column: str | None = None  # that holds the images
    are_streamed: bool = False  # as they are, and not read into another format


def _format_of(name: str) -> str | None:
    return next((kind for end, kind in _FORMATS.items() if name.lower().endswith(end)), None)


def find_shards(
    data: Path, include: Sequence[str], exclude: Sequence[str], *, is_shard: bool
) -> FoundShards | None:
    """None for a folder with any image in it, and for an archive.

    `is_shard` says that a single tar file is none of those.
    """
    if data.is_dir():
        paths = []
        for name in (name for name in _walk(data) if is_chosen(name, include, exclude)):
            if name.rpartition(".")[2].lower() in _PICTURES:
                return None
            paths += [data / name] if _format_of(name) else []
    elif data.exists():
        paths = [data] if is_shard or _format_of(data.name) == "parquet" else []
    else:
        paths = _expand(str(data)) if re.search(r"[*?{]", str(data)) else []
    if not (formats := {kind for path in paths if (kind := _format_of(path.name))}):
        return None
    if len(formats) > 1:
        raise ValueError(f"{data} holds both tar and Parquet files. Choose one kind with include")
    return FoundShards(formats.pop(), sorted(path for path in paths if _format_of(path.name)))


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".")]
        yield from (str(Path(parent, file).relative_to(folder)) for file in files if file[0] != ".")


def _expand(pattern: str) -> list[Path]:
    """`{000..009}` names each of those numbers, and `*` whatever is there."""
    parts = _RANGE.split(pattern)
    ranges = [
        (first, range(int(first), int(last) + 1))
        for first, last in zip(parts[1::3], parts[2::3], strict=True)
    ]
    names = [parts[0]]
    for (first, numbers), rest in zip(ranges, parts[3::3], strict=True):
        if len(names) * len(numbers) > _MOST_SHARDS:
            raise ValueError(f"the pattern names over {_MOST_SHARDS:,} shards. Narrow it")
        names = [f"{name}{number:0{len(first)}}{rest}" for name in names for number in numbers]
    return [path for name in names for path in _matches(name)]


def _matches(name: str) -> list[Path]:
    return [*Path("/").glob(name.lstrip("/"))] if re.search(r"[*?]", name) else [Path(name)]


class Shards(ABC):
    """A source whose names are SHARD/NUMBER. It reads a sample only when that is fetched."""

    def __init__(self, paths: list[Path], column: str | None, place: str) -> None:
        self._paths, self._place = paths, place
        self.image, self.label = column or "", ""
        self.labels: dict[str, int] = {}
        self._counts = [self._count(path) for path in paths]
        self.names = [
            f"{at:06}/{n:09}" for at, count in enumerate(self._counts) for n in range(count)
        ]

    @abstractmethod
    def _count(self, path: Path) -> int:
        """Its samples. The first shard also settles the keys."""

    @abstractmethod
    def _read(self, path: Path, numbers: set[int]) -> Iterator[tuple[int, bytes | None, object]]:
        """Each one's number, image and label."""

    def facts(self) -> Json:
        counts = {str(path): n for path, n in zip(self._paths, self._counts, strict=True) if n}
        return {"image": self.image, "label": self.label, "samples": counts}

    def title(self, name: str) -> str:
        shard, number = map(int, name.split("/"))
        return f"sample {number} of {self._paths[shard].name}"

    def fetch(self, names: list[str], destination: Path) -> Iterator[tuple[str, Path | str]]:
        for shard, own in itertools.groupby(sorted(names), lambda name: name.partition("/")[0]):
            numbers = {int(name.partition("/")[2]) for name in own}
            for number, content, label in self._read(self._paths[int(shard)], numbers):
                name = f"{shard}/{number:09}"
                self.labels[name] = label if type(label) is int else NO_LABEL
                if content is not None:
                    (path := destination / name.replace("/", "-")).write_bytes(content)
                yield name, "it holds no image, or several" if content is None else path

    def _refuse(self, path: Path, fault: str) -> BadInput:
        return BadInput(f"{self._place}: {path} {fault}.")

    def _damaged(self, path: Path, error: object) -> BadInput:
        return self._refuse(
            path, f"is truncated or damaged ({error}). Fetch it again, or leave it out"
        )


class TarShards(Shards):
    def _samples(self, path: Path) -> Iterator[tuple[tarfile.TarFile, dict[str, tarfile.TarInfo]]]:
        """Neighbours with one key are one sample."""
        try:
            with tarfile.open(path) as tar:
                named = (
                    (*name, one) for one in tar if one.isfile() and (name := split_name(one.name))
                )
                for _, own in itertools.groupby(named, lambda member: member[0]):
                    members: dict[str, tarfile.TarInfo] = {}
                    for _, ending, member in own:
                        if members.setdefault(ending, member) is not member:
                            fault = f"holds {member.name} twice, which WebDataset refuses"
                            raise self._refuse(path, f"{fault}. Write it again, or leave it out")
                    yield tar, members
                # tarfile takes a cut between two members, or a damaged header, for the end.
                assert tar.fileobj
                tar.fileobj.seek(tar.offset)
                if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
                    raise tarfile.ReadError("it has no closing block")
        except (tarfile.TarError, EOFError, zlib.error, OSError) as error:
            if isinstance(error, FileNotFoundError):
                raise self._refuse(path, "does not exist. Check the pattern") from None
            raise self._damaged(path, str(error).partition("\n")[0].rstrip(":")) from None

    def _count(self, path: Path) -> int:
        count, self.image = 0, self.image.lower().lstrip(".") or ";".join(_PICTURES)
        for count, (tar, members) in enumerate(self._samples(path), 1):
            if count > 1:
                continue
            self.label = self.label or self._label_in(tar, members)
            if len(images := members_ending_in(members, self.image)) > 1:
                raise self._refuse(
                    path,
                    f"has a sample with the images {' and '.join(images[:3])}, as WebDataset joins "
                    "names that are alike up to their first dot. Name one as image_column",
                )
        return count

    def _label_in(self, tar: tarfile.TarFile, members: dict[str, tarfile.TarInfo]) -> str:
        """MEMBER, or MEMBER:FIELD. Only a whole number is one."""
        keys = ["cls", *(f"json:{field}" for field in _LABELS)]
        return next((key for key in keys if type(_label(tar, members, key)) is int), "")

    def _read(self, path: Path, numbers: set[int]) -> Iterator[tuple[int, bytes | None, object]]:
        for number, (tar, members) in enumerate(
            itertools.islice(self._samples(path), max(numbers) + 1)
        ):
            if number in numbers:
                yield number, _content(tar, members, self.image), _label(tar, members, self.label)


def _content(
    tar: tarfile.TarFile, members: dict[str, tarfile.TarInfo], endings: str
) -> bytes | None:
    found = members_ending_in(members, endings)
    file = tar.extractfile(members[found[0]]) if len(found) == 1 else None
    return file.read() if file else None


def _label(tar: tarfile.TarFile, members: dict[str, tarfile.TarInfo], key: str) -> object:
    ending, _, field = key.partition(":")
    try:
        found = json.loads(_content(tar, members, ending) or b"null")
        return found[field] if field else found
    except (ValueError, TypeError, KeyError, RecursionError):
        return None


class ParquetShards(Shards):
    def _open(self, path: Path) -> Any:
        import pyarrow as pa
        import pyarrow.parquet as pq

        try:
            return pq.ParquetFile(path)
        except FileNotFoundError:
            raise self._refuse(path, "does not exist. Check the pattern") from None
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(path, str(error).partition(".")[0]) from None

    def _count(self, path: Path) -> int:
        import pyarrow as pa

        schema = (file := self._open(path)).schema_arrow
        images = [
            f.name
            for f in schema
            if pa.types.is_struct(f.type) and "bytes" in [p.name for p in f.type]
        ]
        if len(images) > 1 and not self.image:
            raise self._refuse(
                path, f"has the image columns {' and '.join(images)}. Name one as image_column"
            )
        self.image = self.image or "".join(images)
        if self.image not in images:
            raise self._refuse(
                path,
                f"has no image column{f' {self.image!r}' if self.image else ''}, among "
                f"{', '.join(schema.names)}. It needs one as `datasets` writes it",
            )
        whole = [field.name for field in schema if pa.types.is_integer(field.type)]
        self.label = next((name for name in _LABELS if name in whole), "")
        return int(file.metadata.num_rows)

    def _read(self, path: Path, numbers: set[int]) -> Iterator[tuple[int, bytes | None, object]]:
        import pyarrow as pa

        file, first = self._open(path), 0
        for group in range(file.num_row_groups):
            count = file.metadata.row_group(group).num_rows
            if wanted := sorted(number for number in numbers if first <= number < first + count):
                try:
                    table = file.read_row_group(group, list(filter(None, [self.image, self.label])))
                except (pa.ArrowException, OSError) as error:
                    raise self._damaged(path, str(error).partition("\n")[0]) from None
                for number in wanted:
                    [row] = table.slice(number - first, 1).to_pylist()
                    yield number, (row[self.image] or {}).get("bytes"), row.get(self.label)
            first += count


SOURCES: dict[str, type[TarShards | ParquetShards]] = {
    "webdataset": TarShards,
    "parquet": ParquetShards,
}
