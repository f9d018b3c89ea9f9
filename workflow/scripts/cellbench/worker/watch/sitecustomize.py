"""Notes in a ledger what a Python process loads, reads, writes and binds.

This folder goes first on PYTHONPATH, so every Python that the measured code starts runs this too.
That may be an old one, and its start may be what is timed, so little is imported here.
`identity/footprint.py` reads the ledger.
"""
# ruff: noqa: PTH100, PTH120 (pathlib is slow to import)

import os
import sys
import time
from _functools import partial  # type: ignore[import-not-found]

EVENTS_IN_AN_ENTRY = 256
_LEDGER = os.environ.get("CELLBENCH_LEDGER", "")
_STARTS = {"subprocess.Popen": 1, "os.posix_spawn": 1, "os.exec": 1}  # the place of the arguments
_PATHS = {  # the kind of entry, and the place of the path
    **dict.fromkeys(("os.listdir", "os.scandir"), ("list", 0)),
    **dict.fromkeys(("os.rename", "os.link", "os.symlink"), ("write", 1)),
    "os.truncate": ("write", 0),
    "sqlite3.connect": ("read", 0),
    "ctypes.dlopen": ("library", 0),
}
_IMPORT_MACHINERY = (
    *("_frozen_importlib", "importlib._bootstrap", "zipimport"),
    *("importlib.metadata", "importlib_metadata"),
)
_WATCHED = {"open", "import", "socket.bind", *_STARTS, *_PATHS}
# Taken now, since the measured code may patch them.
_open, _write, _close, _stat = map(partial, (os.open, os.write, os.close, os.stat))
_now = partial(time.perf_counter)

seen: "set[tuple[str, object]]" = {("append", _LEDGER)}
_events = 0


def _enter(kind: str, target: str = "", detail: object = "") -> None:
    fields = (kind, os.getpid(), _now(), target, detail)
    descriptor = _open(_LEDGER, os.O_WRONLY | os.O_APPEND)
    _write(descriptor, os.fsencode("".join(f"{field}\0" for field in fields)))
    _close(descriptor)


def _enter_path(kind: str, path: object, detail: object = "") -> None:
    if not isinstance(path, (str, bytes, os.PathLike)) or (kind, path) in seen:
        return
    whole = os.path.abspath(os.fsdecode(path))
    if (kind, whole) in seen:
        return
    seen.add((kind, whole))
    if kind == "read":
        try:
            detail = _stat(whole).st_ctime_ns
        except OSError:
            detail = ""
    _enter(kind, whole, detail)


def _follow(event: str, arguments: "tuple[object, ...]") -> None:
    if event == "import":
        _enter_path("module", arguments[1], arguments[0])  # only an extension comes with its file
    elif event == "socket.bind":
        address = arguments[1]
        if isinstance(address, tuple):
            _enter("bind", f"port {address[1]}" if address[1] else "")
        else:
            _enter_path("write", address)
    elif event in _STARTS:
        words = arguments[_STARTS[event]]
        for word in words if isinstance(words, (list, tuple)) else ():
            _enter_path("argument", word)
    elif event in ("open", "os.listdir") and _is_importing():
        loader = sys._getframe(2).f_locals.get("self")
        name, own = getattr(loader, "name", ""), str(getattr(loader, "path", ""))
        if name and event == "open":
            _enter_path("module", own, name)
            if arguments[0] != own and not str(arguments[0]).endswith(".pyc"):
                _enter_path("read", arguments[0])  # pkgutil.get_data reads through a loader
    elif event == "open":
        flags = arguments[2] if isinstance(arguments[2], int) else 0
        if not flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            _enter_path("read", arguments[0])
        if flags & (os.O_WRONLY | os.O_RDWR):
            _enter_path("append" if flags & os.O_APPEND else "write", arguments[0])
    else:
        kind, place = _PATHS[event]
        _enter_path(kind, arguments[place])


def _is_importing() -> bool:
    caller = sys._getframe(3).f_globals.get("__name__", "")
    return bool(caller.startswith(_IMPORT_MACHINERY))


def _hook(event: str, arguments: "tuple[object, ...]") -> None:
    global _events
    _events += 1
    try:
        if _events % EVENTS_IN_AN_ENTRY == 0:
            _enter("events")
        if event in _WATCHED:
            _follow(event, arguments)
    except Exception:  # what a hook raises would be raised in the measured code
        return


def _give_way() -> None:
    """To the sitecustomize that this one hides."""
    own = sys.modules["_cellbench_watch"] = sys.modules.pop(__name__)
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(__file__)]
    try:
        __import__(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if __name__ == "sitecustomize":
    if os.access(_LEDGER, os.W_OK) and hasattr(sys, "addaudithook"):
        _enter("python", os.path.dirname(os.__file__))
        sys.addaudithook(_hook)
    _give_way()
