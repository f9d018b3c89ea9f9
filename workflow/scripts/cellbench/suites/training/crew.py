"""The processes of a command that train, as the launcher reaches them."""

import math
import select
import socket
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from cellbench.suite import CellFailed, Channel, Json, Reporter
from cellbench.suites.training import processes
from cellbench.suites.training.script import link

POLL_SECONDS = 0.2
_EXIT_SECONDS = 20  # for a launcher to notice that a rank has ended


class ScriptFailed(Exception):
    """Says how."""


class ScriptEnded(Exception):
    pass


@dataclass(eq=False)
class Rank:
    channel: Channel
    number: int = 0
    world: int = 1  # the ranks of all nodes
    pid: int = 0
    steps: int = 0
    plain_step_seconds: float = 0  # of a trial's first


class Crew:
    def __init__(
        self,
        script: "subprocess.Popen[bytes]",
        server: socket.socket,
        folder: Path,
        reporter: Reporter,
    ) -> None:
        self._script, self._server, self._folder = script, server, folder
        self._reporter = reporter
        self.ranks: list[Rank] = []
        self.deadline = math.inf  # after which waiting for them raises TimeoutError
        self.marks: dict[str, tuple[float, float]] = {}  # by event, the latest time and CPU time

    @property
    def has_newcomer(self) -> bool:
        return bool(select.select([self._server], [], [], 0)[0])

    def gather(self, limit_seconds: float) -> None:
        """Returns once each has done its first step."""
        self.deadline = time.monotonic() + limit_seconds
        while len(self.ranks) < max(1, len([*self._folder.glob(f"{link.RANK}-*.txt")])):
            if select.select([self._server], [], [], POLL_SECONDS)[0]:
                self.admit()
                continue
            self._reporter.still_working()
            self._check_script()
            for family in processes.with_torch(self._script.pid):
                if not any(link.greeting(self._folder, pid).exists() for pid in family):
                    raise CellFailed(
                        "it starts Python with -I, -E or -S, or with a PYTHONPATH of its own, so "
                        "cellbench cannot step in. Add to $PYTHONPATH, and do not replace it"
                    )
        self.deadline = math.inf

    def admit(self) -> None:
        rank = Rank(Channel(self._server.accept()[0]))
        hello = self.replies([rank])[0]
        rank.world, rank.pid = hello["world"], hello["pid"]
        rank.plain_step_seconds = hello.get("plain_step_seconds", 0)
        rank.number = hello["rank"] if rank.world > 1 else len(self.ranks)
        self.ranks = sorted([*self.ranks, rank], key=lambda one: one.number)

    def order(self, event: str, orders: Mapping[Rank, Json]) -> None:
        for rank, fields in orders.items():
            with suppress(ConnectionError):  # its reply then tells how it ended
                rank.channel.send(event, **fields)

    def ask(self, event: str, orders: Mapping[Rank, Json]) -> list[Json]:
        self.order(event, orders)
        return self.replies([*orders])

    def replies(self, ranks: list[Rank]) -> list[Json]:
        found: dict[Rank, Json] = {}
        while waiting := [rank for rank in ranks if rank not in found]:
            if not any([self._hear(rank, found) for rank in waiting]):  # noqa: C419 (each is heard)
                self._check_script()  # its workers hold the socket open after a crash
                select.select([rank.channel.connection for rank in waiting], [], [], POLL_SECONDS)
        return [found[rank] for rank in ranks]

    def mark(self) -> tuple[float, float]:
        return time.monotonic(), processes.cpu_seconds(self._script.pid)

    def note(self, name: str) -> str:
        file = self._folder / name
        return file.read_text("utf-8") if file.exists() else ""

    def _hear(self, rank: Rank, found: dict[Rank, Json]) -> bool:
        try:
            if not (message := rank.channel.receive(0)):
                return False
        except EOFError:
            self._explain_end()
        self._reporter.still_working()
        event, rank.steps = message.pop("event"), message.get("step", rank.steps)
        if event == "ended":
            self._explain_end()
        if event == "done":
            found[rank] = message
        elif event != "working":
            self.marks[event] = self.mark()
        return True

    def _check_script(self) -> None:
        if self._script.poll() is not None or self.note(link.OBJECTION):
            self._explain_end()
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def _explain_end(self) -> NoReturn:
        if not self.note(link.OBJECTION):
            for rank in self.ranks:  # or one that awaits an order would hold up its launcher
                self.order("run", {rank: {"steps": 2**62, "replays": False}})
            with suppress(subprocess.TimeoutExpired):
                self._script.wait(_EXIT_SECONDS)
        if objection := self.note(link.OBJECTION):
            raise CellFailed(objection)
        if status := self._script.poll():
            raise ScriptFailed(describe_failure(status, self.note(link.ERROR)))
        raise ScriptEnded


def describe_failure(status: int, error: str) -> str:
    how = f"by signal {-status}" if status < 0 else f"with exit status {status}"
    return f"{how}: {error or link.last_line()}".rstrip(":. ")
