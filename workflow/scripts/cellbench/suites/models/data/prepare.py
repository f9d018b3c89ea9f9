"""Finds, checks and converts a family's data, and keeps the result in the cache."""

import importlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cellbench.config.settings import expand_path
from cellbench.core.errors import BadInput
from cellbench.core.spec import digest, hash_file
from cellbench.plan.family import STAND_IN, Dataset
from cellbench.storage.cache import ensure_entry
from cellbench.storage.download import download, is_address
from cellbench.suites.models.data.arrays import open_arrays
from cellbench.suites.models.data.manifest import Manifest, read_manifest
from cellbench.suites.models.data.source import BadData, Source
from cellbench.suites.models.settings import ModelSettings

_MODULES = {"dense": "higgs", "cnn": "imagenet", "transformer": "wmt", "lstm": "beijing"}
_CACHE_VERSION = 2  # raise it when a stand-in or a conversion changes
_ROOT_VARIABLE = "OPENNN_BENCH_DATA"

Place = Callable[[str], str]


@dataclass(frozen=True)
class Origin:
    """With neither path, the stand-in."""

    label: str
    place: str
    raw: Path | None = None
    root: Path | None = None  # a data root that is prepared already


def prepare_data(kind: str, settings: ModelSettings, cache: Path, place: Place) -> Dataset:
    source: Source = importlib.import_module(f"{__package__}.{_MODULES[kind]}").SOURCE
    cache = cache.absolute()
    origin = _find_origin(source, settings, cache, place)
    if settings.sha256 and not (origin.raw and origin.raw.is_file()):
        raise BadInput(f"{place('sha256')}: only a raw file is checked by sha256. Remove it.")
    if settings.samples and origin.root:
        raise BadInput(
            f"{place('samples')}: the prepared files in {origin.root} are used whole. "
            "Remove it, or set data: sample."
        )
    inputs = [path for path in (origin.raw, getattr(settings, "labels", None)) if path]
    chosen = settings.model_dump(include={"samples", "sha256", *settings.data_keys})
    identity = [_CACHE_VERSION, str(cache), str(origin.root), _stamps(inputs), chosen]
    entry = cache / kind / digest(identity)[:16]
    path, folders = entry / "manifest.json", [entry / "root", entry / "arrays"]
    make = partial(_make, source, settings, origin, entry, place)
    try:
        manifest = ensure_entry(path, origin.label, folders, _read_if_intact, make)
    except BadData as error:
        raise BadInput(f"{origin.place}: {error}. Mend it, or give other data.") from None
    return Dataset(
        digest=digest(manifest.sha256),
        description=f"{manifest.samples['train']:,} samples of {origin.label}",
        manifest=path,
        left_out={},
    )


def _find_origin(source: Source, settings: ModelSettings, cache: Path, place: Place) -> Origin:
    from_variable = settings.data is None and os.environ.get(_ROOT_VARIABLE)
    data = settings.data or from_variable or "sample"
    where = _ROOT_VARIABLE if from_variable else place("data")
    if data.casefold() == "sample":
        return Origin(f"a generated {STAND_IN} for {source.title}", where)
    if data.casefold() == "public":
        if source.address is None:
            raise BadInput(f"{where}: fetch the {source.title} under its terms, and give its path.")
        return Origin(source.title, where, raw=download(source.address, cache))
    if is_address(data):
        return Origin(data, where, raw=download(data, cache))
    try:
        path = expand_path(data).absolute()
    except ValueError as error:
        raise BadInput(f"{where}: {error}.") from None
    if (path / source.train).exists() and (path / source.test).exists():
        return Origin(str(path / source.train), where, root=path)
    is_raw = path.is_file() or (path.is_dir() and source.takes_folders)
    if is_raw and not from_variable:
        return Origin(str(path), where, raw=path)
    prepared = " and ".join(dict.fromkeys([source.train, source.test]))
    raise BadInput(
        f"{where}: {path} is neither the raw file of {source.title} nor a folder with {prepared}. "
        "Correct it, or set data: sample."
    )


def _read_if_intact(path: Path) -> Manifest | None:
    manifest = read_manifest(path)
    paths = [Path(manifest.train), Path(manifest.test), path.with_name("arrays")]
    return manifest if manifest.stamps == _stamps(paths) else None


def _make(
    source: Source, settings: ModelSettings, origin: Origin, entry: Path, place: Place
) -> Manifest:
    root = origin.root or entry / "root"
    if origin.raw:
        if origin.raw.is_file():
            _check_hash(origin.raw, settings.sha256, source, place("sha256"))
        source.convert(settings, origin.raw, root)
    elif not origin.root:
        source.generate(settings, root)
    facts = source.decode(settings, root, entry / "arrays")
    paths = [root / source.train, root / source.test]
    return Manifest(
        train=str(paths[0]),
        test=str(paths[1]),
        arrays=str(entry / "arrays"),
        samples={mode: len(open_arrays(entry / "arrays", mode)[0]) for mode in ("train", "infer")},
        facts=facts,
        sha256={str(file.relative_to(root)): hash_file(file) for file in _files(paths)},
        stamps=_stamps([*paths, entry / "arrays"]),
    )


def _check_hash(raw: Path, configured: str | None, source: Source, place: str) -> None:
    actual = hash_file(raw)
    if configured and actual != configured:
        raise BadInput(
            f"{place}: the checksum of {raw} is {actual}, not {configured}. "
            "Delete the file and fetch it again, or correct sha256."
        )
    if not configured and actual != source.sha256:
        known = f"is not the published {source.title}" if source.sha256 else "has no known checksum"
        raise BadInput(f"{place}: {raw} {known}. If it is the right file, add 'sha256: {actual}'.")


def _files(paths: list[Path]) -> list[Path]:
    """A driver may leave its own caches beside the data, in folders that start with a dot."""
    files = []
    for path in dict.fromkeys(paths):
        files += [path] if path.is_file() else []
        for folder, subfolders, names in os.walk(path, followlinks=True):
            subfolders[:] = [name for name in subfolders if not name.startswith(".")]
            files += [Path(folder, name) for name in names if not name.startswith(".")]
    return sorted(files)


def _stamps(paths: list[Path]) -> str:
    statuses = ((str(file), file.stat()) for file in _files(paths))
    return digest([(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in statuses])
