"""An entry of the cache: private to its user, and whole only while its manifest is there."""

import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from cellbench.core.errors import BadInput, say
from cellbench.core.spec import Json, digest
from cellbench.storage.atomic import encode_json, replace_file
from cellbench.storage.full_disk import naming_a_full_disk, need_space
from cellbench.storage.lock import file_lock
from cellbench.storage.marks import Mark, Marks, names_in, read_mark, read_marks, remove
from cellbench.storage.writable import why_unwritable

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Manifest = TypeVar("Manifest", bound="DataclassInstance")

_KINDS = ("builds", "commits", "conda", "downloads", "made")
_ENTRY_NAME = re.compile(r"((build|environment|run|versions)-)?[0-9a-f]{16,24}(\.entry|\.log)?")
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError)
_MANIFEST, _LOG = "manifest.json", "log.txt"


@dataclass(frozen=True)
class Sealed:
    """The manifest of a folder whose every file is checked."""

    folder: str  # what it holds may name this path
    facts: Json
    marks: Marks

    @property
    def digest(self) -> str:
        return digest({name: mark.content for name, mark in self.marks.items()})


def ensure_entry(
    path: Path,
    title: str,
    folders: list[Path],
    read_if_intact: Callable[[Path], Manifest | None],
    make: Callable[[], Manifest],
) -> Manifest:
    """The manifest at `path`. Unless it is intact, `make` fills the emptied `folders` anew."""
    with _held(path):
        with suppress(*_UNREADABLE):
            if manifest := read_if_intact(path):
                return manifest
        say(f"Preparing {title} in {path.parent}")
        with _filling(path, folders):
            replace_file(path, encode_json(asdict(manifest := make())))
        return manifest


def ensure_folder(
    folder: Path,
    make: Callable[[], Json],
    *,
    update: Callable[[Json], Json] | None = None,
    may_grow: bool = False,
    keeps_bytecode: bool = False,
) -> Sealed:
    """Unless it holds just what `make` left, it is emptied and made anew. Else `update` may run.

    What was added since is deleted. If it `may_grow`, that stays, and bytecode is not checked.
    """

    def stays(added: str) -> bool:
        return may_grow or (keeps_bytecode and "__pycache__" in added)

    def seal(facts: Json, known: Marks) -> Sealed:
        _close(folder)
        marks = read_marks(folder, known).items()
        own = {name: mark for name, mark in marks if not (may_grow and "__pycache__" in name)}
        return _write(Sealed(str(folder), facts, own))

    with _held(path := notes_of(folder) / _MANIFEST):
        with suppress(OSError):
            os.utime(path.parent)
        if (sealed := read_sealed(folder)) and (sealed := _checked(folder, sealed, stays)):
            with naming_a_full_disk(folder, log_of(folder)):
                return seal(update(sealed.facts), sealed.marks) if update else sealed
        with _filling(path, [folder]):
            return seal(make(), {})


def notes_of(folder: Path) -> Path:
    """The folder of its manifest, lock and log. Its time is that of the last use."""
    return folder.with_suffix(".entry")


def log_of(folder: Path) -> Path:
    return notes_of(folder) / _LOG


def read_sealed(folder: Path) -> Sealed | None:
    """As it was last seen."""
    with suppress(*_UNREADABLE):
        path = notes_of(folder) / _MANIFEST
        written_ns, content = path.stat().st_mtime_ns, json.loads(path.read_bytes())
        marks = {name: Mark(*fields) for name, fields in content["marks"].items()}
        for name, mark in marks.items():
            if mark.changed_ns >= written_ns:  # a second write in that tick would not show
                marks[name] = mark._replace(changed_ns=0)
        if content["folder"] == str(folder):
            return Sealed(str(folder), content["facts"], marks)
    return None


def entries_in(folder: Path) -> list[Path]:
    """Known by their names, since the user's own files may lie among them."""
    with suppress(OSError):
        return [folder / one.name for one in os.scandir(folder) if _ENTRY_NAME.fullmatch(one.name)]
    return []


def make_private(cache: Path, families: Iterable[str]) -> None:
    """Every entry, whoever made it. The folders above may be the user's, and stay as they are."""
    for kind in (*_KINDS, *families):
        for entry in entries_in(cache / kind):
            _close(entry)


def _close(path: Path) -> None:
    with suppress(OSError):  # it is another user's, or on a disk that is read-only
        if (mode := path.lstat().st_mode) & 0o077 and not path.is_symlink():
            path.chmod(mode & 0o7700)


def _checked(folder: Path, sealed: Sealed, stays: Callable[[str], bool]) -> Sealed | None:
    marks, name = {}, "."
    with suppress(OSError):
        for name, known in sealed.marks.items():
            marks[name] = read_mark(f"{folder}/{name}", known)
            if marks[name][:2] != known[:2]:
                break
        else:
            for name in itertools.filterfalse(stays, sorted({*names_in(folder)} - {*marks})):
                remove(folder / name)
            if marks != sealed.marks:
                with suppress(OSError):  # then they are only hashed again
                    return _write(Sealed(sealed.folder, sealed.facts, marks))
            return sealed
    say(f"{folder / name} has changed or is missing, so its entry of the cache is made again.")
    return None


def _write(sealed: Sealed) -> Sealed:
    replace_file(notes_of(Path(sealed.folder)) / _MANIFEST, json.dumps(vars(sealed)).encode())
    return sealed


@contextmanager
def _held(manifest: Path) -> Iterator[None]:
    if not os.path.lexists(manifest):
        _need_writable(manifest.parent)
    lock = manifest.with_name("lock")
    with naming_a_full_disk(manifest.parent):
        manifest.parent.mkdir(0o700, parents=True, exist_ok=True)
        if not lock.exists():
            lock.touch()
    with file_lock(lock, "another run that is filling the cache"):
        yield


@contextmanager
def _filling(manifest: Path, folders: list[Path]) -> Iterator[None]:
    _need_writable(manifest.parent)
    try:
        with naming_a_full_disk(manifest.parent, log := manifest.with_name(_LOG)):
            for path in (manifest, log, *folders):
                remove(path)
            replace_file(manifest.with_name(".gitignore"), b"*\n")
            for folder in folders:
                folder.mkdir(0o700)
            yield
        need_space(manifest.parent)  # a program may have passed over what it could not write
    except Exception:
        for path in (manifest, *folders):
            remove(path)
        raise


def _need_writable(folder: Path) -> None:
    if why := why_unwritable(folder):
        raise BadInput(
            f"the cache cannot be written: {why}. Name another with cache or CELLBENCH_CACHE."
        )
