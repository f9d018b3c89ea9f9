"""A suite's untimed programs, such as an exporter, and what they leave in the cache."""

import functools
import math
import os
from dataclasses import dataclass
from pathlib import Path

from cellbench.core.errors import say
from cellbench.core.program import Program
from cellbench.core.secrets import mask
from cellbench.core.spec import Json, digest
from cellbench.identity.subject import Subject, read_subject
from cellbench.measure import process
from cellbench.measure.conversation import Conversation, Limits
from cellbench.meters.device import select_gpu
from cellbench.plan.environments import deploy, in_environment
from cellbench.plan.family import Family
from cellbench.storage.atomic import replace_file
from cellbench.storage.cache import ensure_folder, log_of, read_sealed
from cellbench.worker.channel import CellFailed
from cellbench.worker.messages import Result, Start

_LIMITS = Limits(silence_seconds=math.inf, total_seconds=3600)


@dataclass(frozen=True)
class Made:
    folder: str
    result: Json
    error: str | None
    sizes: dict[str, int]  # in bytes, of the files at the top of its folder
    digest: str = ""  # of all its files, for the assignment of what is made from them


class Tool:
    """`main(assignment, reporter)` of the program's module does the work, and returns JSON."""

    def __init__(self, family: Family, name: str, program: Program, *, on_device: bool = False):
        """`name` is an implementation, in whose environment it runs, or else a conda file's."""
        self._name, self._shared = name, family.config.shared
        self._on_device, self._run = on_device, family.config.run
        if name in family.entries:
            program = deploy(family, name, program)
        elif family.config.arguments.uses_conda:
            program = in_environment(name, program)
        self._program = program

    @property
    def identity(self) -> Json:
        """Its libraries and sources, as in a cell's subject. A lacking library is bad input."""
        return self._subject.spec

    @property
    def source_paths(self) -> dict[str, str]:
        """The files and packages of its code that are not installed, by their import paths."""
        return self._subject.homes

    @functools.cached_property
    def _subject(self) -> Subject:
        return read_subject(self._name, self._program)

    def has_made(self, assignment: Json) -> bool:
        return read_sealed(self._entry(assignment)) is not None

    def _entry(self, assignment: Json) -> Path:
        key = digest([self.identity, self._program.module, assignment])[:20]
        return self._shared.cache.absolute() / "made" / key

    def run(self, assignment: Json, log: Path) -> Json:
        """Raises CellFailed with the cause."""
        gpu = select_gpu(self._shared.device) if self._on_device else None
        log.parent.mkdir(parents=True, exist_ok=True)
        with (
            log.open("wb") as output,
            Path(os.devnull).open("rb") as no_lock,
            process.start(
                self._program, gpu.uuid if gpu else None, output, no_lock.fileno()
            ) as child,
        ):
            said = Conversation(child, Start({**assignment, "is_untimed": True}), _LIMITS)
            return next(one.findings for one in said if isinstance(one, Result))

    def make(self, title: str, assignment: Json) -> Made:
        """Once for each identity and assignment, which gains the `folder` that it is to fill.

        What has failed is tried again by the next run, and not by this run's later jobs.
        """
        entry = self._entry(assignment)
        folder, log = entry / "files", log_of(entry)
        failure = self._shared.results.root / "logs" / "tools" / self._run / f"{entry.name}.txt"

        def make() -> Json:
            if title:
                say(f"Preparing {title}")
            replace_file(entry / ".gitignore", b"*\n")
            folder.mkdir()
            return self.run({**assignment, "folder": str(folder)}, log)

        if not failure.exists():
            try:
                sealed = ensure_folder(entry, make)
            except CellFailed as fault:
                replace_file(
                    failure, mask(f"{fault} (log: {log})").encode(errors="backslashreplace")
                )
            else:
                sizes = {one.name: one.stat().st_size for one in folder.iterdir() if one.is_file()}
                return Made(str(folder), sealed.facts, None, sizes, sealed.digest)
        return Made(str(folder), {}, failure.read_text("utf-8"), {})
