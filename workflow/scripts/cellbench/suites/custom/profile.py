"""Profiles a step in its measuring process, with files named as they are in the project."""

import functools
import os
import sysconfig
from collections import Counter
from pathlib import Path

from cellbench import PACKAGE_ROOT
from cellbench.core.spec import Json
from cellbench.worker import clock
from cellbench.worker.call import Call
from cellbench.worker.channel import Reporter
from cellbench.worker.sampling import (
    Frame,
    NoProfile,
    allow_tracing_by,
    sample_stacks,
    stacks_to_json,
)
from cellbench.worker.step_times import Step

_SECONDS, _RATE_HZ, _SLICE_SECONDS = 3, 500, 0.02
_LOOP = "<cellbench loop>"


def profile_step(step: Call, make_ready: Step | None, assignment: Json, reporter: Reporter) -> Json:
    if assignment["kind"] == "command":
        return {"missing": "a command is not profiled"}
    count = 1

    def work() -> None:
        nonlocal count
        if make_ready:
            make_ready()
        started = clock.wall_seconds()
        step.repeat(count)
        count *= 1 if make_ready or clock.wall_seconds() - started > _SLICE_SECONDS else 2
        reporter.still_working()

    allow_tracing_by(os.getpid())
    why = ""
    for flags in (["--native"], []):  # not every system lets native frames be read
        try:
            stacks = sample_stacks(
                assignment["profiler"], os.getpid(), _SECONDS, _RATE_HZ, *flags, work=work
            )
        except NoProfile as error:
            why = str(error)
            continue
        rename = functools.cache(functools.partial(_name_in_project, assignment))
        found: Counter[tuple[Frame, ...]] = Counter()
        for stack, samples in stacks.items():
            starts = [at + 1 for at, frame in enumerate(stack) if frame.file == _LOOP]
            inside = stack[starts[-1] :] if starts else ()
            if own := [
                f._replace(file=rename(f.file))
                for f in inside
                if not f.file.startswith(str(PACKAGE_ROOT))
            ]:
                found[tuple(own)] += samples
        if found:
            return {**stacks_to_json(dict(found)), "has_native_frames": bool(flags)}
    return {"missing": why or "the step was too short to be seen"}


def _name_in_project(assignment: Json, file: str) -> str:
    """Its path in the project. A file of anyone else's gets a name that starts with `<`."""
    side = assignment.get("side", {})
    _, installed, within = file.rpartition("-packages/")
    is_own = not installed or within.partition("/")[0].partition(".")[0] in side.get("packages", ())
    is_library = ".so" in Path(file).name and Path(file).name not in side.get("binaries", ())
    if (
        is_library
        or not is_own
        or (not installed and file.startswith((sysconfig.get_path("stdlib"), "<", "/usr/")))
    ):
        return f"<{(within if installed else Path(file).name).strip('<>')}>"
    if side:
        parts = Path(file).parts
        endings = ("/".join(parts[at:]) for at in range(len(parts)))
        files = Path(side["listing"]).read_text("utf-8", "surrogateescape").split("\0")
        matches = (name for end in endings for name in files if f"/{name}".endswith(f"/{end}"))
        is_binary = Path(file).name in side["binaries"]
        return next(
            matches,
            Path(file).name if is_binary or file.endswith(".py") else f"<{Path(file).name}>",
        )
    roots = (
        root for root in (*assignment["trees"], str(Path.cwd())) if Path(file).is_relative_to(root)
    )
    return str(Path(file).relative_to(root)) if (root := next(roots, "")) else Path(file).name
