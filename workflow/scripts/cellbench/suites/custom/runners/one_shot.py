"""A call that its own tool makes just once, as one that fills a cache. Each gets a new fork."""

import os
import signal
import sys
import threading
from collections.abc import Callable

from cellbench.suites.custom.first_call import COMPILERS
from cellbench.suites.custom.runners.step import Benchmark
from cellbench.worker import clock
from cellbench.worker.channel import CellFailed, describe_error


def can_fork() -> bool:
    """Threads and devices do not live on in a fork."""
    return threading.active_count() == 1 and not any(name in sys.modules for name in COMPILERS)


def as_benchmark(call: Callable[[], object]) -> Benchmark:
    def seconds_in_a_fork() -> float:
        reading, writing = os.pipe()
        patience = signal.getitimer(signal.ITIMER_REAL)
        if not (pid := os.fork()):
            try:
                signal.setitimer(signal.ITIMER_REAL, *patience)
                started = clock.wall_seconds()
                call()
                os.write(writing, repr(clock.wall_seconds() - started).encode())
            except BaseException as error:
                os.write(writing, describe_error(error).encode())
            finally:
                os._exit(0)
        os.close(writing)
        os.waitpid(pid, 0)
        told = os.read(reading, 2**12).decode(errors="replace")
        os.close(reading)
        try:
            return float(told)
        except ValueError:
            raise CellFailed(told or "its call has crashed") from None

    return Benchmark("the test", seconds_in_a_fork, is_command=True, tells_seconds=True)
