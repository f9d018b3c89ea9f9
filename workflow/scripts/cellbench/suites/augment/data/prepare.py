"""Chooses a family's images, and keeps their manifest in the cache."""

import hashlib
import shutil
import sys
import tarfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from pathlib import Path

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.download import download, is_address
from cellbench.core.errors import BadInput
from cellbench.core.family import Dataset
from cellbench.core.lock import file_lock
from cellbench.core.settings import expand_path
from cellbench.core.spec import digest, hash_file
from cellbench.suites.augment.data.images import NotAnImage, image_kind
from cellbench.suites.augment.data.manifest import ImageFile, Manifest, read_manifest, shuffle_key
from cellbench.suites.augment.data.sample import Sample
from cellbench.suites.augment.data.sources import Archive, Folder, Source
from cellbench.suites.augment.settings import RgbSettings

_CACHE_VERSION = 1  # raise it when the sample or the choice of files changes
_SELECTION_SEED = 0


def prepare_images(
    settings: RgbSettings, cache: Path, results: Path, place: Callable[[str], str]
) -> Dataset:
    data, cache = _locate(settings.data, cache.parent, place("data")), cache.absolute()
    is_sample = settings.data.casefold() == "sample"
    if settings.sha256 and (is_sample or data.is_dir()):
        raise BadInput(f"{place('sha256')}: only a tar archive is checked by sha256. Remove it.")
    if is_sample:
        label = "the generated sample"
        identity, build = ["sample"], partial(_select, Sample(), settings)
    elif data.is_dir():
        label = str(data)
        folder = Folder(data, skipped=[cache, results])
        identity, build = [label, digest(folder.stamps)], partial(_select, folder, settings)
    elif data.is_file():
        label, status = settings.data if is_address(settings.data) else str(data), data.stat()
        stamp = digest([settings.sha256, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
        identity, build = [label, stamp], partial(_unpack, data, settings, place)
    else:
        raise BadInput(
            f"{place('data')}: {data} does not exist. Give a folder, a tar archive or 'sample'."
        )
    path, manifest = _cached(cache, identity, settings, build)
    if not manifest.files:
        example = "".join(f" ({name}: {why})" for name, why in list(manifest.left_out.items())[:1])
        raise BadInput(
            f"{place('data')}: {data} holds no whole JPEG, PNG or WebP image{example}. "
            "Give a folder or archive that does."
        )
    return Dataset(
        digest=digest([file.sha256 for file in manifest.files]),
        description=f"{len(manifest.files):,} images from {label}",
        manifest=path,
        left_out=manifest.left_out,
    )


def _locate(data: str, cache: Path, place: str) -> Path:
    try:
        return download(data, cache) if is_address(data) else expand_path(data).absolute()
    except ValueError as error:
        raise BadInput(f"{place}: {error}.") from None


def _cached(
    cache: Path, identity: object, settings: RgbSettings, build: Callable[[Path], Manifest]
) -> tuple[Path, Manifest]:
    key = digest([_CACHE_VERSION, str(cache), identity, settings.limit, settings.selection])
    entry = cache / key[:16]
    path = entry / "manifest.json"
    with file_lock(entry / "lock", "another run that is preparing images"):
        with suppress(OSError, ValueError, KeyError, TypeError):
            manifest = read_manifest(path)
            if all(file.is_unchanged() for file in manifest.files):
                return path, manifest
        print(f"Preparing images from {settings.data} in {entry}", file=sys.stderr, flush=True)
        replace_file(entry / ".gitignore", b"*\n")
        path.unlink(missing_ok=True)
        shutil.rmtree(entry / "files", ignore_errors=True)
        (entry / "files").mkdir()
        manifest = build(entry / "files")
        replace_file(path, encode_json(asdict(manifest)))
        return path, manifest


def _unpack(
    path: Path, settings: RgbSettings, place: Callable[[str], str], files: Path
) -> Manifest:
    not_tar = f"{place('data')}: {path} is not a whole tar archive. Give a tar archive or a folder."
    if not tarfile.is_tarfile(path):
        raise BadInput(not_tar)
    actual = hash_file(path)
    if settings.sha256 is None:
        raise BadInput(
            f"{place('data')}: an archive needs its checksum. "
            f"If {path} is the right file, add 'sha256: {actual}'."
        )
    if settings.sha256 != actual:
        raise BadInput(
            f"{place('sha256')}: the checksum of {path} is {actual}, not {settings.sha256}. "
            "Fetch the archive again, or correct sha256."
        )
    try:
        with tarfile.open(path) as archive:
            return _select(Archive(archive), settings, files)
    except (tarfile.TarError, EOFError, zlib.error):
        raise BadInput(not_tar) from None


def _select(source: Source, settings: RgbSettings, files: Path) -> Manifest:
    """The first `limit` whole images among the candidates, listed in the order of their names."""
    candidates = sorted(source.names)
    if settings.selection == "random":
        candidates.sort(key=lambda name: shuffle_key(_SELECTION_SEED, name))
    limit = settings.limit or len(candidates)
    chosen: dict[str, ImageFile] = {}
    left_out: dict[str, str] = {}
    while len(chosen) < limit and (seen := len(chosen) + len(left_out)) < len(candidates):
        for name, path in source.fetch(candidates[seen : seen + limit - len(chosen)], files):
            try:
                chosen[name] = _inspect(path)
            except NotAnImage as error:
                left_out[name] = str(error)
    return Manifest([chosen[name] for name in sorted(chosen)], dict(sorted(left_out.items())))


def _inspect(path: Path | str) -> ImageFile:
    if isinstance(path, str):
        raise NotAnImage(path)
    try:
        status, content = path.stat(), path.read_bytes()
    except OSError as error:
        raise NotAnImage(f"cannot be read ({error.strerror})") from None
    checksum = hashlib.sha256(content).hexdigest()
    return ImageFile(str(path), image_kind(content), checksum, status.st_size, status.st_mtime_ns)
