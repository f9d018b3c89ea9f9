"""Keeps the script from changing the user's files. What it writes goes to a folder of shadows.

Until it trains, it may make new files, such as a download. A file that was there is never changed.
"""

# ruff: noqa: PTH100, PTH103, PTH113, PTH115, PTH118, PTH120 (pathlib calls what is replaced here)

import builtins
import errno
import functools
import io
import os
import pathlib
import shutil
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from cellbench.suites.training.script import link

_MOST_COPIED_BYTES = 64 * 2**20  # NumPy opens a mapped data set for update, and only reads it
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CHANGING = os.O_WRONLY | os.O_TRUNC | os.O_APPEND
_stat, _mkdir, _open = os.stat, os.mkdir, io.open

is_training = False
_shadows = ""
_free: tuple[str, ...] = ()
_made: set[str] = set()  # really, before it trained
_moved: dict[str, str] = {}  # where a path now leads. A removed one leads to an absent shadow


def guard(shadows: pathlib.Path, scratch: list[str]) -> None:
    global _shadows, _free
    _shadows, _free = str(shadows), (*(f"{path}/" for path in scratch), "/dev/", "/proc/", "/sys/")
    kinds: dict[str, Callable[..., Any]] = {
        "open": _os_open,
        "mkdir": _make_folder,
        "stat lstat access listdir scandir readlink chmod utime listxattr": _look,
        "remove unlink rmdir": _remove,
        "rename replace": _rename,
        "link symlink": _link,
    }
    wrappers = {name: wrapper for names, wrapper in kinds.items() for name in names.split()}
    # Python 3.10's pathlib has taken the functions already.
    accessor = getattr(pathlib, "_NormalAccessor", None)
    for name in filter(functools.partial(hasattr, os), wrappers):
        original = getattr(os, name)
        setattr(os, name, wrapper := _wrapped(wrappers[name], original))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            able.update([wrapper] if original in able else [])
        if getattr(accessor, name, None) is original:
            setattr(accessor, name, wrapper)
    builtins.open = io.open = _wrapped(_io_open, _open)
    shutil.rmtree = _wrapped(_remove, shutil.rmtree)
    if accessor:
        accessor.open = io.open


def guard_torch(torch: ModuleType) -> None:
    """It writes from C++."""
    writer = torch._C.PyTorchFileWriter

    class Writer(writer):  # type: ignore[misc, valid-type]
        def __init__(self, file: Any, *rest: Any) -> None:
            super().__init__(_for_writing(file), *rest)

    torch._C.PyTorchFileWriter = Writer
    for owner in (torch.jit.ScriptModule, torch.jit.RecursiveScriptModule, torch._C.ScriptModule):
        if "save" in vars(owner):
            _divert_argument(owner, "save", 1, "f")


def _divert_argument(owner: object, name: str, place: int, key: str) -> None:
    original = getattr(owner, name)

    def diverted(*given: Any, **named: Any) -> Any:
        if key in named:
            return original(*given, **{**named, key: _for_writing(named[key])})
        return original(*given[:place], _for_writing(given[place]), *given[place + 1 :], **named)

    setattr(owner, name, diverted)


def _guard_hdf5(h5py: ModuleType) -> None:
    start = h5py.File.__init__

    def routed(self: object, name: Any, mode: str = "r", *rest: Any, **named: Any) -> None:
        flags = {"r": 0, "a": os.O_RDWR, "r+": os.O_RDWR}.get(mode, os.O_WRONLY | os.O_TRUNC)
        start(self, _route(name, flags), mode, *rest, **named)

    h5py.File.__init__ = routed


NATIVE_WRITERS: dict[str, Callable[[ModuleType], None]] = {
    "safetensors": lambda module: _divert_argument(module, "serialize_file", 1, "filename"),
    "tokenizers": lambda module: _divert_argument(module.Tokenizer, "save", 1, "path"),
    "h5py": _guard_hdf5,
}


def check_open(path: object, flags: object) -> None:
    """Of any file that Python opens, also by a way that leads around the wrappers."""
    is_changed = isinstance(flags, int) and flags & _CHANGING
    if is_changed and (whole := _whole(path)) and _is_protected(whole):
        link.stop_script(
            f"it was stopped before it wrote {whole}, which cellbench cannot divert. "
            "Turn off its saving, or make it save less often"
        )


def _wrapped(wrapper: Callable[..., Any], original: Any) -> Any:
    """As a partial it binds to no class, like the built-in function that it stands for."""
    return functools.update_wrapper(_Unbound(wrapper, original), original)


class _Unbound(functools.partial[Any]):
    def __get__(self, *_: object) -> "_Unbound":
        return self

    def __reduce__(self) -> Any:
        return self.args[0].__name__  # pickled by its name, as the original is


def _whole(path: Any, folder_descriptor: int | None = None) -> str:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return ""
    base = "" if folder_descriptor is None else os.readlink(f"/proc/self/fd/{folder_descriptor}")
    return os.path.abspath(os.path.join(base, os.fsdecode(path)))


def _exists(path: str) -> bool:
    try:
        _stat(path, follow_symlinks=False)
    except OSError:
        return False
    return True


def _is_protected(whole: str) -> bool:
    if f"{whole}/".startswith(_free) or "/__pycache__" in whole:
        return False
    return is_training or whole in _moved or (whole not in _made and _exists(whole))


def _shadow(whole: str) -> str:
    """From now on the path leads here."""
    os.makedirs(os.path.dirname(shadow := _shadows + whole), exist_ok=True)
    _moved[whole] = shadow
    return shadow


def _for_writing(path: Any, folder_descriptor: int | None = None) -> Any:
    return _route(path, os.O_WRONLY | os.O_TRUNC, folder_descriptor)


def _route(path: Any, flags: int, folder_descriptor: int | None = None) -> Any:
    if not (flags & _WRITING or _moved) or not (whole := _whole(path, folder_descriptor)):
        return path
    now = _moved.get(whole, whole)
    if not flags & _WRITING:
        return path if now == whole else now
    if not _is_protected(whole):
        _made.add(whole)
        return path
    if now != _shadows + whole and not flags & os.O_TRUNC and os.path.isfile(now):
        if _stat(now).st_size <= _MOST_COPIED_BYTES:
            with _open(now, "rb") as old, _open(_shadow(whole), "wb") as new:
                shutil.copyfileobj(old, new)
        elif not flags & _CHANGING:
            return now
    return _shadow(whole)


def _io_open(original: Any, /, file: Any, mode: str = "r", *rest: Any, **named: Any) -> Any:
    kinds = {"w": os.O_TRUNC, "x": os.O_WRONLY, "a": os.O_APPEND | os.O_CREAT, "+": os.O_RDWR}
    flags = sum(kinds.get(letter, 0) for letter in mode)
    return original(_route(file, flags), mode, *rest, **named)


def _os_open(original: Any, /, path: Any, flags: int, *rest: Any, **named: Any) -> Any:
    return original(_route(path, flags, named.get("dir_fd")), flags, *rest, **named)


def _look(original: Any, /, path: Any = ".", *rest: Any, **named: Any) -> Any:
    return original(_route(path, 0, named.get("dir_fd")), *rest, **named)


def _make_folder(original: Any, /, path: Any, *rest: Any, **named: Any) -> None:
    whole = _whole(path, named.get("dir_fd"))
    if not _is_protected(whole):
        original(path, *rest, **named)
        _made.add(whole)
        if not f"{whole}/".startswith(_free):
            link.note_folder(whole)
        if watch := sys.modules.get("_cellbench_watch"):  # so its parent's listing is no input
            watch._enter_path("write", whole)
    elif _exists(_moved.get(whole, whole)):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), path)
    else:
        _mkdir(_shadow(whole))


def _remove(original: Any, /, path: Any, *rest: Any, **named: Any) -> None:
    whole = _whole(path, named.get("dir_fd"))
    now = _moved.get(whole, whole)
    if not (_is_protected(whole) and _exists(now)) or now.startswith(_shadows):
        original(path if now == whole else now, *rest, **named)
    else:
        shutil.rmtree(_shadow(whole), ignore_errors=True)


def _rename(original: Any, /, src: Any, dst: Any, **named: Any) -> None:
    source, target = _whole(src, named.get("src_dir_fd")), _whole(dst, named.get("dst_dir_fd"))
    now = _moved.get(source, source)
    if not (_is_protected(source) or _is_protected(target)):
        original(src, dst, **named)
        _made.add(target)
    elif now.startswith(_shadows):
        original(now, _shadow(target))
        for path in [path for path in _moved if path.startswith(f"{source}/")]:
            _shadow(target + path.removeprefix(source))
    elif not _is_protected(source):
        shutil.move(now, _shadow(target))  # perhaps to another disk
    else:  # the user's own file stays, and only seems to have moved
        _stat(now)
        _shadow(source)
        _moved[target] = now


def _link(original: Any, /, src: Any, dst: Any, *rest: Any, **named: Any) -> None:
    if _is_protected(target := _whole(dst, named.get("dst_dir_fd", named.get("dir_fd")))):
        base = os.path.dirname(target) if original.__name__ == "symlink" else ""
        _moved[target] = _route(_whole(os.path.join(base, os.fsdecode(src))), 0)
    else:
        original(src, dst, *rest, **named)
