"""JSON messages between a job and its measuring process, apart from what a backend prints."""

import json
import os
import select
import socket
import sys
from collections.abc import Callable

from cellbench.core.newness import whose
from cellbench.core.spec import Json
from cellbench.worker import clock, messages
from cellbench.worker.messages import Message, Start, Turn, WindowOpened

_HEARTBEAT_SECONDS = 0.25
_MOST_ERROR_CHARACTERS, _MOST_ERROR_LINES = 1000, 4
# Taken now, since the measured code may patch `json`.
_encode, _decode = json.JSONEncoder(allow_nan=False).encode, json.JSONDecoder().decode


class CellFailed(Exception):
    """The measuring process gave no result. Raised within it, the message stands as it is."""

    def __init__(self, message: str, *, is_out_of_memory: bool = False) -> None:
        super().__init__(message)
        self.is_out_of_memory = is_out_of_memory


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self._unread = b""

    def send(self, event: str, **fields: object) -> None:
        line = _encode({"event": event, **fields})
        self.connection.sendall(line.encode() + b"\n")

    def receive(self, timeout_seconds: float | None = None) -> Json | None:
        """The next message, or None on a time-out. Raises EOFError once the other end is gone."""
        while b"\n" not in self._unread:
            is_limited = timeout_seconds is not None
            if is_limited and not select.select([self.connection], [], [], timeout_seconds)[0]:
                return None
            try:
                chunk = self.connection.recv(2**16)
            except ConnectionResetError:
                chunk = b""
            if not chunk:
                raise EOFError
            self._unread += chunk
        line, _, self._unread = self._unread.partition(b"\n")
        message: Json = _decode(line.decode())
        return message

    def tell(self, message: Message) -> None:
        self.send(type(message).__name__, **vars(message))

    def hear(self, timeout_seconds: float | None = None) -> Message | None:
        fields = self.receive(timeout_seconds)
        return None if fields is None else messages.KINDS[fields.pop("event")](**fields)


class Reporter:
    """The measuring process's end: it tells the meters, which run outside it, where it is."""

    def __init__(self, channel: Channel, start: Start) -> None:
        self._channel, self._lists_modules = channel, start.lists_modules
        self.company, self.steady_method = start.company, start.steady_method
        self._is_watched = start.is_watched
        self.turn: Turn | None = None  # while it takes one of whole steps
        self._turn_ends = self._waited_seconds = 0.0
        self._last_heartbeat = clock.wall_seconds()
        self._opened_unix: float | None = None

    def imports_done(self) -> None:
        """Returns once the memory meters run."""
        self._ask(messages.ImportsDone(self._modules()))

    def built(self) -> None:
        """Returns once all that the user's set-up started is on the cell's cores."""
        self._ask(messages.Built(self._modules()))

    def still_working(self) -> None:
        if clock.wall_seconds() - self._last_heartbeat > _HEARTBEAT_SECONDS:
            self._last_heartbeat = clock.wall_seconds()
            self._channel.tell(messages.Working())

    def times_held(self, since_unix: float) -> int:
        """By the watch on its files. To be launched again without that, give `is_disturbed`."""
        told = self._ask(messages.Held(since_unix)) if self._is_watched else None
        return told.count if isinstance(told, messages.Held) else 0

    def step_done(self, outcome: Json) -> None:
        self._channel.tell(messages.StepDone(outcome))

    def external_launched(self) -> None:
        self._channel.tell(messages.Launched())

    def window_opened(self, offer: WindowOpened = WindowOpened()) -> None:  # noqa: B008 (frozen)
        """If it offers whole steps to other rows, this returns with its first turn."""
        self._opened_unix = clock.unix_seconds()
        if offer.turns_by == "steps" and self.company != "alone":
            self.await_turn(offer)
        else:
            self._channel.tell(offer)

    def between_steps(self, settle: Callable[[], object] = lambda: None) -> None:
        """Here a turn may end, once `settle` has waited for the work that is under way."""
        self.still_working()
        if self.turn and clock.wall_seconds() >= self._turn_ends:
            settle()
            self.await_turn(messages.TurnDone())

    def await_turn(self, news: Message) -> None:
        paused = clock.wall_seconds()
        turn = self._ask(news)
        assert isinstance(turn, Turn)
        _move_to(turn.core)
        self._waited_seconds += (now := clock.wall_seconds()) - paused
        self.turn, self._turn_ends = turn, now + turn.seconds

    def running_seconds(self) -> float:
        """A clock that stands still while it waits for a turn."""
        return clock.wall_seconds() - self._waited_seconds

    def window_closed(self) -> None:
        """Returns once the meters have stopped, so that later checks are not metered."""
        self.window_marked(self._opened_unix, clock.unix_seconds())

    def window_marked(self, opened_unix: float | None, closed_unix: float | None) -> None:
        """Closes a window whose marks are given, as by a launched program, or are unknown."""
        self.turn = None
        self._ask(messages.WindowClosed(opened_unix, closed_unix))

    def _ask(self, message: Message) -> Message | None:
        self._channel.tell(message)
        return self._channel.hear()

    def _modules(self) -> list[str]:
        loaded = [*sys.modules.values()] if self._lists_modules else []
        files = (getattr(one, "__dict__", {}).get("__file__") for one in loaded)
        return [file for file in files if isinstance(file, str)]


def _move_to(core: int | None) -> None:
    """Each core drifts in its own way, so rows follow one another. They stay free to leave."""
    if core is not None and core in (own := os.sched_getaffinity(0)):
        os.sched_setaffinity(0, [core])
        os.sched_setaffinity(0, own)


def describe_error(error: BaseException) -> str:
    """One line for the list of failures. The log has the traceback."""
    # A loader wraps a worker's error in its traceback, whose last line is the error itself.
    text = f"{type(error).__name__}: {error}".strip()
    line = text.splitlines()[-1] if "Traceback" in str(error) else first_sentence(text)
    line, cause = line.removeprefix("RuntimeError: "), first_sentence(str(error.__cause__ or ""))
    line = line if cause in line else f"{line}: {cause}"
    return line[:_MOST_ERROR_CHARACTERS].encode(errors="backslashreplace").decode() + whose(error)


def first_sentence(message: str) -> str:
    """Its first line, and a few more while one ends in a colon or the next is indented."""
    lines = [line.rstrip() for line in message.strip().splitlines() if line.strip()]
    kept = lines[:1]
    for line in lines[1:_MOST_ERROR_LINES]:
        if not (kept[-1].endswith(":") or line[0].isspace()):
            break
        kept.append(line.strip())
    return " ".join(kept)
