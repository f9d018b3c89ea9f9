"""Memory that a step keeps with each call, from the allocators' own counts. It is untimed."""

import ctypes
import gc
import itertools
import os
import re
import sys
import tempfile

from cellbench.worker.call import Call
from cellbench.worker.channel import Reporter
from cellbench.worker.step_times import Step

_ROUNDS, _ROUND_SECONDS, _MOST_CALLS = 3, 0.01, 1000
_SLOW_SECONDS = 0.25
_IN_USE = re.compile(rb"bytes in allocated blocks\s*=\s*([\d,]+)")
_OWN_BYTES = 64  # of a mark
_LEAST_BYTES = 2048  # in a round: the allocator keeps some freed blocks as if they were in use


class _Arena(ctypes.Structure):
    _fields_ = tuple((f"field{at}", ctypes.c_size_t) for at in range(10))


def growth_kb(
    step: Call, make_ready: Step | None, step_seconds: float, reporter: Reporter
) -> float | str:
    """The least of some rounds, as a cache that fills grows in only a few."""
    if not (counts := getattr(ctypes.CDLL(None), "mallinfo2", None)):
        return "only glibc 2.33 and later count their memory"
    if step_seconds > _SLOW_SECONDS:
        return f"it is not looked for in a step of over {_SLOW_SECONDS:g} s"
    counts.restype = _Arena

    def used_bytes() -> int:
        gc.collect()
        arena = counts()  # its mapped blocks, and its others in use
        return int(arena.field4 + arena.field7 + _small_objects_bytes())

    def rounds(calls: int, least_bytes: int) -> list[int]:
        """The growth in each, unless one grows by less."""
        marks = [used_bytes()]
        for _ in range(_ROUNDS):
            for _ in range(calls):
                if make_ready:
                    make_ready()
                step()
            reporter.still_working()
            marks.append(used_bytes())
            if marks[-1] - marks[-2] < least_bytes:
                return []
        return [after - before for before, after in itertools.pairwise(marks)]

    calls = max(1, min(20 if make_ready else _MOST_CALLS, int(_ROUND_SECONDS / step_seconds)))
    gc.freeze()  # so that each collection looks at the new objects alone
    if make_ready and calls > 1 and not rounds(1, _OWN_BYTES + 1):  # set-ups may be slow
        return 0
    return min(rounds(calls, _LEAST_BYTES), default=0) / calls / 1e3


def _small_objects_bytes() -> int:
    """Python tells that on standard error alone. Without its allocator, malloc has them."""
    with tempfile.TemporaryFile(buffering=0) as file:
        usual = os.dup(2)
        os.dup2(file.fileno(), 2)
        sys._debugmallocstats()
        os.dup2(usual, 2)
        os.close(usual)
        told = _IN_USE.search(os.pread(file.fileno(), 2**16, 0))
    return int(told[1].replace(b",", b"")) if told else 0
