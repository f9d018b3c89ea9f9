"""Chooses a family's files, and keeps their manifest in the cache."""

import tarfile
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from cellbench.config.settings import expand_path
from cellbench.config.shared import SharedSettings
from cellbench.core.errors import BadInput
from cellbench.core.spec import digest, hash_file
from cellbench.plan.family import Dataset
from cellbench.storage.cache import ensure_entry
from cellbench.storage.download import download, is_address
from cellbench.suites.augment.data.listing import is_chosen, labels_of
from cellbench.suites.augment.data.manifest import (
    TOO_LARGE_HERE,
    UNREADABLE,
    ImageFile,
    Manifest,
    UnusableFile,
    read_manifest,
    shuffle_key,
    stamp_of,
)
from cellbench.suites.augment.data.shards import SOURCES, FoundShards, Shards
from cellbench.suites.augment.data.sources import Archive, Folder, Source
from cellbench.suites.augment.modalities import MODALITIES
from cellbench.suites.augment.settings import AugmentSettings

_CACHE_VERSION = 4  # raise it when a sample or the choice of files changes
_SELECTION_SEED = 0


def prepare_files(
    family: str,
    settings: AugmentSettings,
    shared: SharedSettings,
    place: Callable[[str], str],
    shards: FoundShards | None = None,
) -> Dataset:
    return _Preparation(family, settings, shared, place, shards).dataset()


class _Preparation:
    def __init__(
        self,
        family: str,
        settings: AugmentSettings,
        shared: SharedSettings,
        place: Callable[[str], str],
        shards: FoundShards | None,
    ) -> None:
        self._shards = shards
        self._settings, self._shared, self._place = settings, shared, place
        self._modality = MODALITIES[family]
        self._cache = shared.cache.absolute() / family

    def dataset(self) -> Dataset:
        settings, place, data = self._settings, self._place, self._locate()
        is_sample = settings.data.casefold() == "sample"
        if settings.sha256 and (is_sample or data.is_dir() or self._shards):
            raise BadInput(
                f"{place('sha256')}: only a tar archive is checked by sha256. Remove it."
            )
        label = settings.data if is_address(settings.data) else str(data)
        if is_sample:
            label, sample = "the generated sample", self._modality.load_data().Sample(settings)
            path, manifest = self._cached(["sample"], lambda files: self._select(sample, files))
        elif self._shards:
            identity = [
                label,
                [[str(one), one.exists() and stamp_of(one)] for one in self._shards.paths],
                self._shards.column,
                self._shards.are_streamed,
            ]
            path, manifest = self._cached(identity, self._from_shards)
        elif data.is_dir():
            skipped = [self._shared.cache, self._shared.results.root]
            folder = Folder(data, skipped, self._modality.max_file_mib)
            identity = [label, digest({name: folder.stamps[name] for name in self._chosen(folder)})]
            path, manifest = self._cached(
                identity, lambda files: self._select(folder, files), folder
            )
        elif data.is_file():
            stamp = digest([settings.sha256, stamp_of(data)])
            path, manifest = self._cached([label, stamp], lambda files: self._unpack(data, files))
        else:
            raise BadInput(
                f"{place('data')}: {data} does not exist. "
                "Give a folder, a tar archive, shards or 'sample'."
            )
        if not manifest.files:
            example = "".join(f" ({name}: {why})" for name, why in [*manifest.left_out.items()][:1])
            raise BadInput(
                f"{place('data')}: {data} holds no whole {self._modality.formats}{example}. "
                "Give a folder or archive that does."
            )
        contents = manifest.shards.get("sha256", [])
        return Dataset(
            digest=digest([*(file.sha256 for file in manifest.files), *contents]),
            description=f"{len(manifest.files):,} {self._modality.noun} from {label}",
            manifest=path,
            left_out=manifest.left_out,
        )

    def _locate(self) -> Path:
        data = self._settings.data
        try:
            return (
                download(data, self._shared.cache)
                if is_address(data)
                else expand_path(data).absolute()
            )
        except ValueError as error:
            raise BadInput(f"{self._place('data')}: {error}.") from None

    def _cached(
        self, identity: object, build: Callable[[Path], Manifest], folder: Folder | None = None
    ) -> tuple[Path, Manifest]:
        settings = self._settings
        choice = [settings.limit, settings.selection, *settings.of_the_data().values()]
        choice += [settings.include, settings.exclude]
        entry = self._cache / digest([_CACHE_VERSION, str(self._cache), identity, *choice])[:16]
        path, files = entry / "manifest.json", entry / "files"
        title = f"{self._modality.noun} from {settings.data}"

        def read_if_intact(path: Path) -> Manifest | None:
            manifest = read_manifest(path)
            is_intact = all(file.is_unchanged() for file in manifest.files if file.path)
            return manifest if is_intact and self._still_fail(manifest, folder) else None

        return path, ensure_entry(path, title, [files], read_if_intact, lambda: build(files))

    def _still_fail(self, manifest: Manifest, folder: Folder | None) -> bool:
        """Whether the files that the machine failed on do so again. Only a folder's are at hand."""
        passing = (UNREADABLE, TOO_LARGE_HERE)
        names = [name for name, why in manifest.left_out.items() if why.startswith(passing)]
        if not (names and folder):
            return not names
        with tempfile.TemporaryDirectory() as links:
            for _, path in folder.fetch(names, Path(links)):
                with suppress(UnusableFile):
                    self._inspect(path, Path(links))
                    return False
        return True

    def _unpack(self, path: Path, files: Path) -> Manifest:
        place, expected = self._place, self._settings.sha256
        not_tar = (
            f"{place('data')}: {path} is not a whole tar archive. Give a tar archive or a folder."
        )
        if not tarfile.is_tarfile(path):
            raise BadInput(not_tar)
        actual = hash_file(path)
        if expected is None:
            raise BadInput(
                f"{place('data')}: an archive needs its checksum. "
                f"If {path} is the right file, add 'sha256: {actual}'."
            )
        if expected != actual:
            raise BadInput(
                f"{place('sha256')}: the checksum of {path} is {actual}, not {expected}. "
                "Fetch the archive again, or correct sha256."
            )
        try:
            with tarfile.open(path) as archive:
                return self._select(Archive(archive, self._modality.max_file_mib), files)
        except (tarfile.TarError, EOFError, zlib.error):
            raise BadInput(not_tar) from None

    def _from_shards(self, files: Path) -> Manifest:
        assert self._shards
        found, column = self._shards, self._shards.column
        source = SOURCES[found.format](found.paths, column, self._place("data"))
        manifest = self._select(source, files)
        left_out = {source.title(name): why for name, why in manifest.left_out.items()}
        facts = {"format": found.format, **source.facts()}
        if found.are_streamed:  # whole, and not only the samples that were examined
            facts["sha256"] = list(map(hash_file, found.paths))
        return Manifest(manifest.files, left_out, facts)

    def _chosen(self, source: Source) -> list[str]:
        include, exclude = self._settings.include, self._settings.exclude
        if self._shards or not (include or exclude):
            return source.names
        return [name for name in source.names if is_chosen(name, include, exclude)]

    def _select(self, source: Source, files: Path) -> Manifest:
        """The first `limit` whole files among the candidates, in the order of their names."""
        candidates = sorted(self._chosen(source))
        if self._settings.selection == "random":
            candidates.sort(key=lambda name: shuffle_key(_SELECTION_SEED, name))
        limit = self._settings.limit or len(candidates)
        chosen: dict[str, ImageFile] = {}
        left_out: dict[str, str] = {}
        kept: set[tuple[str, int]] = set()
        while len(chosen) < limit and (seen := len(chosen) + len(left_out)) < len(candidates):
            for name, path in source.fetch(candidates[seen : seen + limit - len(chosen)], files):
                try:
                    chosen[name] = self._inspect(path, files)
                except UnusableFile as error:
                    left_out[name] = str(error)
                if self._shards and self._shards.are_streamed and name in chosen:
                    chosen[name] = _keep_one_of_a_kind(chosen[name], kept)
        labels = (
            source.labels
            if isinstance(source, Shards)
            else labels_of(set(candidates) - {*left_out})
        )
        listed = [replace(chosen[name], label=labels[name]) for name in sorted(chosen)]
        return Manifest(listed, dict(sorted(left_out.items())))

    def _inspect(self, path: Path | str, files: Path) -> ImageFile:
        if isinstance(path, str):
            raise UnusableFile(path)
        try:
            status, checksum = path.stat(), hash_file(path)
            facts = self._modality.load_data().inspect(path, self._settings)
        except OSError as error:
            raise UnusableFile(f"{UNREADABLE} ({error.strerror})") from None
        if not path.name.endswith(facts.ending):
            link = files / f"{digest(ascii(path))[:16]}{facts.ending}"
            link.symlink_to(path)
            path = link
        sizes = facts.frames, facts.width, facts.height, facts.orientation
        return ImageFile(
            str(path),
            facts.kind,
            checksum,
            status.st_size,
            status.st_mtime_ns,
            *sizes,
            changed_ns=status.st_ctime_ns,
        )


def _keep_one_of_a_kind(file: ImageFile, kept: set[tuple[str, int]]) -> ImageFile:
    """Shards that are streamed are not copied. The decoders are tried on these."""
    if (file.kind, file.orientation) not in kept:
        kept.add((file.kind, file.orientation))
        return file
    Path(file.path).unlink()
    return replace(file, path="")
