"""A suite's untimed programs, such as an exporter, and what they leave in the cache."""

import functools
import json
import math
import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from cellbench.core.program import Program
from cellbench.core.spec import Json, digest
from cellbench.identity.subject import read_subject
from cellbench.measure import process
from cellbench.measure.conversation import Limits, messages
from cellbench.meters.device import select_gpu
from cellbench.plan.environments import deploy, in_environment
from cellbench.plan.family import Family
from cellbench.storage.cache import ensure_entry
from cellbench.worker.channel import CellFailed

_LIMITS = Limits(silence_seconds=math.inf, total_seconds=3600)


@dataclass(frozen=True)
class Made:
    folder: str
    result: Json
    error: str | None
    sizes: dict[str, int]  # in bytes, of the files at the top of its folder


class Tool:
    """`main(assignment, reporter)` of the program's module does the work, and returns JSON."""

    def __init__(self, family: Family, name: str, program: Program, *, on_device: bool = False):
        """`name` is an implementation, in whose environment it runs, or else a conda file's."""
        self._name, self._shared = name, family.config.shared
        self._on_device = on_device
        if name in family.entries:
            program = deploy(family, name, program)
        elif family.config.arguments.uses_conda:
            program = in_environment(name, program)
        self._program = program

    @functools.cached_property
    def identity(self) -> Json:
        """Its libraries and sources, as in a cell's subject. A lacking library is bad input."""
        return read_subject(self._name, self._program).spec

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
            said = messages(child, {**assignment, "is_untimed": True}, _LIMITS)
            result: Json = next(one["findings"] for one in said if one["event"] == "result")
        return result

    def make(self, title: str, assignment: Json, *, retries: bool = False) -> Made:
        """Once for each identity and assignment, which gains the `folder` that it is to fill.

        A failure is kept too, until a caller `retries`.
        """
        key = digest([self.identity, self._program.module, assignment])[:20]
        entry = self._shared.cache.absolute() / "made" / key
        folder, log = entry / "files", entry / "log.txt"

        def read_if_intact(manifest: Path) -> Made | None:
            made = Made(**json.loads(manifest.read_bytes()))
            is_whole = made.folder == str(folder) and made.sizes.items() <= _sizes(folder).items()
            return made if is_whole and not (made.error and retries) else None

        def make() -> Made:
            try:
                result = self.run({**assignment, "folder": str(folder)}, log)
            except CellFailed as fault:
                shutil.rmtree(folder, ignore_errors=True)
                return Made(str(folder), {}, f"{fault} (log: {log})", {})
            return Made(str(folder), result, None, _sizes(folder))

        return ensure_entry(entry / "made.json", title, [folder], read_if_intact, make)


def _sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in folder.glob("*") if file.is_file()}
