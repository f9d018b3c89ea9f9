"""How the script's processes reach the launcher: through a folder, and a socket in it."""

import functools
import json
import os
import signal
import socket
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

from cellbench.suite import Channel, Json, clock

FOLDER_VARIABLE = "CELLBENCH_TRAINING"
ORDERS, SOCKET = "orders.json", "socket"
OBJECTION, ERROR, LOADERS, RANK = "objection", "error", "loaders", "rank"  # names of notes
_HEARTBEAT_SECONDS = 0.5
_channels: dict[int, Channel] = {}  # by process, since a fork must not speak for its parent
_heartbeat_due = 0.0
_speaking = threading.RLock()


@functools.cache
def folder() -> Path:
    return Path(os.environ[FOLDER_VARIABLE])


@functools.cache
def orders() -> Json:
    content: Json = json.loads((folder() / ORDERS).read_bytes())
    return content


def greeting(within: Path, pid: int) -> Path:
    """This file shows that cellbench has stepped into a process."""
    return within / f"python-{pid}"


def leave_note(name: str, text: str) -> None:
    (staged := folder() / f"{name}-{os.getpid()}").write_text(text, "utf-8", "backslashreplace")
    staged.replace(folder() / name)


def stop_script(why: str) -> NoReturn:
    leave_note(OBJECTION, why)
    end_script()


def end_script() -> NoReturn:
    """With any shell around it, which would go on to its next command. No handler runs."""
    with suppress(Exception):
        sys.stdout.flush()
    os.killpg(0, signal.SIGKILL)
    os._exit(1)


def connect() -> None:
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(str(folder() / SOCKET))
    _channels[os.getpid()] = Channel(connection)


def tell(event: str, **fields: object) -> None:
    if channel := _channels.get(os.getpid()):
        try:
            with _speaking:
                channel.send(event, **fields)
        except OSError:
            end_script()


def still_working() -> None:
    global _heartbeat_due
    if (now := clock.real_seconds()) > _heartbeat_due:
        _heartbeat_due = now + _HEARTBEAT_SECONDS
        tell("working")


def hear(wait_seconds: float | None = None) -> Json | None:
    try:
        return _channels[os.getpid()].receive(wait_seconds)
    except EOFError:
        end_script()


def exchange(reply: Json) -> Json:
    """Gives the next order."""
    tell("done", **reply)
    return hear() or {}


def last_line() -> str:
    """Of the log, which is the output of all these processes."""
    with suppress(OSError, IndexError), Path("/proc/self/fd/2").open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 4096))
        return log.read().decode(errors="replace").strip().splitlines()[-1].strip()[:300]
    return ""
