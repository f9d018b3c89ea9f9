"""The hosts' processes, as the launcher sees them. When one fails, it finds which was first."""

import json
import math
import queue
import signal
import subprocess
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from cellbench.core.spec import Json
from cellbench.suites.hlo.hosts.places import Place
from cellbench.worker.channel import CellFailed, Reporter

_POLL_SECONDS = 0.1
_SETTLE_SECONDS = 1.0  # the others fail soon after the first, and may be heard before it
_SUSPECT_SECONDS = 3.0  # of silence, from a host that beats twice a second
_END_SECONDS = 10.0
_SHARE_OF_THE_LIMIT = 0.9  # so that it names the host before the job ends the cell


@dataclass
class _Host:
    name: str
    process: "subprocess.Popen[bytes]"
    heard_at: float
    is_step: bool  # of a Slurm job
    stage: str = "starting"


class Crew:
    def __init__(self, assignment: Json, reporter: Reporter) -> None:
        self._hosts: list[_Host] = []
        self._news: queue.Queue[tuple[int, Json | None]] = queue.Queue()
        self._reporter, self._started = reporter, time.monotonic()
        self._limit_seconds = assignment["limit_seconds"] or math.inf
        self._silence_seconds = assignment["silence_seconds"]
        self._progress_at = self._started

    @contextmanager
    def started(self, places: Sequence[Place]) -> Iterator[None]:
        try:
            for at, place in enumerate(places):
                process = subprocess.Popen(
                    place.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=place.env
                )
                is_step = place.command[0] == "srun"
                self._hosts.append(_Host(place.name, process, time.monotonic(), is_step))
                threading.Thread(target=self._listen, args=(at, process), daemon=True).start()
            yield
        finally:
            self._end()

    def ask(self, orders: Sequence[Json]) -> list[Json]:
        """Gives each host its order, and waits for all their answers."""
        for host, order in zip(self._hosts, orders, strict=True):
            assert host.process.stdin
            with suppress(BrokenPipeError):  # its end is in the news
                host.process.stdin.write(json.dumps(order).encode() + b"\n")
                host.process.stdin.flush()
        answers: dict[int, Json] = {}
        while len(answers) < len(self._hosts):
            for at, message in self._hear(_POLL_SECONDS):
                if message is None or "error" in message:
                    raise CellFailed(self._blame(at, message))
                answers |= {at: message["answer"]} if "answer" in message else {}
            self._check_time()
            self._reporter.still_working()
        return [answers[at] for at in range(len(answers))]

    def _listen(self, at: int, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdout
        for line in process.stdout:
            with suppress(ValueError):  # a node's prolog may print, and a kill may cut a line
                self._news.put((at, json.loads(line)))
        self._news.put((at, None))

    def _hear(self, seconds: float) -> list[tuple[int, Json | None]]:
        """A message, if one comes. None stands for a host's end."""
        try:
            at, message = self._news.get(timeout=seconds)
        except queue.Empty:
            return []
        host = self._hosts[at]
        host.heard_at = time.monotonic()
        if message and message.get("stage", host.stage) != host.stage:
            host.stage, self._progress_at = message["stage"], host.heard_at
        return [(at, message)]

    def _check_time(self) -> None:
        now = time.monotonic()
        is_late = now - self._started > _SHARE_OF_THE_LIMIT * self._limit_seconds
        is_stuck = (
            math.isinf(self._limit_seconds) and now - self._progress_at > self._silence_seconds
        )
        if silent := self._silent(
            _SUSPECT_SECONDS if is_late or is_stuck else self._silence_seconds
        ):
            raise CellFailed(silent)
        if is_late or is_stuck:
            stages = "; ".join(f"{host.name} is at {host.stage}" for host in self._hosts)
            limit = "its time limit" if is_late else "timeout_seconds, with no progress"
            raise CellFailed(f"it reached {limit}: {stages}")

    def _silent(self, seconds: float) -> str:
        now = time.monotonic()
        return "; ".join(
            f"{host.name} has stopped at {host.stage}: silent for {now - host.heard_at:.0f} s"
            for host in self._hosts
            if now - host.heard_at > seconds
        )

    def _blame(self, at: int, message: Json | None) -> str:
        """A host that is stopped or killed says nothing, while the others report its loss."""
        if silent := self._silent(max(_SUSPECT_SECONDS, self._silence_seconds / 2)):
            return silent
        faults, deadline = {at: message}, time.monotonic() + _SETTLE_SECONDS
        while (left_seconds := deadline - time.monotonic()) > 0:
            for other, later in self._hear(left_seconds):
                if later is None or "error" in later:
                    faults.setdefault(other, later)
        first = next((at for at, fault in faults.items() if fault is None), at)
        host = self._hosts[first]
        if fault := faults[first]:
            return f"{host.name}: {fault['error']}"
        with suppress(subprocess.TimeoutExpired):
            host.process.wait(_SETTLE_SECONDS)
        return f"{host.name} died at {host.stage} (exit status {host.process.returncode})"

    def _end(self) -> None:
        """On TERM, srun has Slurm kill its step, even one that is stopped."""
        for host in self._hosts:
            host.process.send_signal(signal.SIGTERM if host.is_step else signal.SIGKILL)
        for host in self._hosts:
            with suppress(subprocess.TimeoutExpired):
                host.process.wait(_END_SECONDS)
