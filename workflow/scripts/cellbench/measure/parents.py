"""For each seed, a row's cells are forked from one parent that has done their imports."""

import os
import select
import signal
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

import psutil

from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.measure import process
from cellbench.measure.conversation import Conversation, Limits
from cellbench.measure.output import Output
from cellbench.measure.process import MeasuringProcess
from cellbench.worker.channel import CellFailed, Channel
from cellbench.worker.messages import ImportsDone, Start

_GRACE_SECONDS = 2.0
_KILL_ROUNDS = 600
_MOST_KEPT = 16  # each holds its imports in memory, and a sweep has dozens


@dataclass(frozen=True)
class Entrant:
    """A row, as it comes to a race."""

    name: str
    program: Program
    assignment: Json
    log: IO[bytes]
    limits: Limits
    turn_seconds: float = 0
    steady_method: str = ""  # that of an earlier seed of its pair, which showed no stall
    stall_seconds: float = 1  # for which a side of a pair may be watched for rare stalls
    memory_need_mib: float = 0  # if it is known


class _Parent:
    def __init__(self, entrant: Entrant, lock_descriptor: int) -> None:
        """It does not wait, so that several import at once."""
        self._purpose, self._stack = _purpose(entrant), ExitStack()
        started = process.start(entrant.program, "", entrant.log, lock_descriptor)
        self._process = self._stack.enter_context(started)
        start = Start(entrant.assignment, preload=entrant.program.preload)
        self._talk = Conversation(self._process, start, entrant.limits)
        self._own_entries: int | None = None  # the bytes of its ledger, once it is ready
        self._own_files: dict[Path, int] = {}
        self._is_able = True

    def await_imports(self, log: IO[bytes]) -> None:
        if self._is_able and self._own_entries is None:
            try:
                next(one for one in self._talk if isinstance(one, ImportsDone))
                if made := self._process.footprint().made:
                    raise CellFailed(f"its imports have written {min(made)}")
            except CellFailed as fault:
                log.write(f"Each cell gets a fresh process: {fault}\n".encode(errors="replace"))
                self._is_able = False
                self.close()
                return
            self._process.output.keep()
            self._own_entries = self._process.ledger.stat().st_size
            self._own_files = self._temporary_files()

    def serves(self, entrant: Entrant) -> bool:
        """Not once a cell has changed the temporary files of the imports, as the next would see."""
        is_spent = self._is_able and self._temporary_files() != self._own_files
        return self._purpose == _purpose(entrant) and not is_spent

    def _temporary_files(self) -> dict[Path, int]:
        paths = Path(self._process.temporary).rglob("*")
        return {path: path.lstat().st_ctime_ns for path in paths}

    def fork(self, log: IO[bytes], stack: ExitStack) -> MeasuringProcess | None:
        if not self._is_able or self._process.status() is not None:
            return None
        entries = range(self._own_entries or 0, self._process.ledger.stat().st_size)
        return stack.enter_context(_fork(replace(self._process, siblings_entries=entries), log))

    def dismiss(self) -> None:
        """It does not wait for the exit handlers of its imports."""
        with suppress(OSError):
            self._process.channel.connection.shutdown(socket.SHUT_WR)

    def close(self) -> None:
        if self._is_able and self._own_entries is not None:
            self.dismiss()
            self._process.let_exit()
        self._is_able = False
        self._stack.close()


@dataclass
class Parents:
    """One serves one cell at a time, so each row has its own, even of the same code."""

    lock_descriptor: int
    _parents: dict[tuple[str, bool], _Parent] = field(default_factory=dict)

    def close(self) -> None:
        self._end(list(self._parents))

    def start(
        self, entrants: Sequence[Entrant], gpu_uuids: str, stack: ExitStack
    ) -> list[MeasuringProcess]:
        """Where there can be no fork, a fresh process."""
        wanted = {_key(one): one for one in entrants if not gpu_uuids and _can_fork(one.program)}
        own = self._parents
        self._end([k for k in wanted if k in own and not own[k].serves(wanted[k])])
        if len({*own, *wanted}) > _MOST_KEPT:
            self._end([key for key in own if key not in wanted])
        for key in (key for key in wanted if key not in own):
            own[key] = _Parent(wanted[key], self.lock_descriptor)
        for key, one in wanted.items():
            own[key].await_imports(one.log)
        return [
            (_key(one) in wanted and own[_key(one)].fork(one.log, stack))
            or stack.enter_context(
                process.start(one.program, gpu_uuids, one.log, self.lock_descriptor)
            )
            for one in entrants
        ]

    def _end(self, keys: list[tuple[str, bool]]) -> None:
        with ExitStack() as stack:
            for parent in map(self._parents.pop, keys):
                stack.callback(parent.close)
                parent.dismiss()


def _key(entrant: Entrant) -> tuple[str, bool]:
    return entrant.name, entrant.program.is_watched


def _purpose(entrant: Entrant) -> object:
    """Forks of one parent share its luck, so they are no independent seeds."""
    return entrant.program, entrant.assignment.get("seed"), entrant.assignment.get("collected")


def _can_fork(program: Program) -> bool:
    return bool(program.preload) and not program.guard and Path("/proc/self/task").exists()


@contextmanager
def _fork(parent: MeasuringProcess, log: IO[bytes]) -> Iterator[MeasuringProcess | None]:
    with ExitStack() as stack:
        temporary = stack.enter_context(process.temporary_folder(parent.temporary))
        started_ns = Path(temporary).stat().st_ctime_ns - 1  # it may write within that very tick
        output = stack.enter_context(closing(Output(log)))
        ours, theirs = socket.socketpair()
        stack.enter_context(ours)
        reading, writing = os.pipe()
        news = stack.enter_context(os.fdopen(reading, "rb", buffering=0))
        with theirs, os.fdopen(writing, "wb"), suppress(ConnectionError):
            given = [theirs.fileno(), output.file.fileno(), writing]
            socket.send_fds(parent.channel.connection, [os.fsencode(temporary)], given)
        # A parent that has ended leaves the request unread, and so `news` open.
        ready = select.select([news, parent.news], [], [])[0]
        if not (news in ready and (line := news.readline())):
            yield None
            return
        child = replace(
            parent,
            pid=int(line),
            ancestor_pid=parent.pid,
            news=news,
            channel=Channel(ours),
            output=output,
            temporary=temporary,
            started_ns=started_ns,
            is_forked=True,
        )
        stack.callback(_end, child)
        yield child


def _end(child: MeasuringProcess) -> None:
    members = child.tree()
    # TERM comes first, so that Python's resource tracker lives to free named semaphores.
    rounds = [([signal.SIGTERM, signal.SIGCONT], _GRACE_SECONDS)]
    for numbers, seconds in rounds + [([signal.SIGKILL], 0.05)] * _KILL_ROUNDS:
        for member in child.tree():
            with suppress(psutil.Error):
                for number in numbers:
                    member.send_signal(number)
        if _hangs_up(child.news, seconds):
            break
    process.remove_shared_files(members)


def _hangs_up(news: IO[bytes], seconds: float) -> bool:
    while select.select([news], [], [], seconds)[0]:
        if not news.readline():
            return True
    return False
