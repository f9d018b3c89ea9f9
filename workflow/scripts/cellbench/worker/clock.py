"""A measuring process's clocks, out of reach of code that patches `time`."""

import time
from functools import partial

# Wrapped, since libraries that freeze time also replace these functions in every module.
wall_seconds = partial(time.perf_counter)
cpu_seconds = partial(time.process_time)
thread_seconds = partial(time.thread_time)

_unstopped_seconds = wall_seconds  # which a heat replaces
_UNIX_OFFSET_SECONDS = time.time() - wall_seconds()


def unix_seconds() -> float:
    return _UNIX_OFFSET_SECONDS + _unstopped_seconds()
