"""Notices that the meters were held up, as by Ctrl-Z or a sleeping laptop.

They have then missed readings, or a window holds the pause. So the measurement is void.
"""

import os
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cellbench.measure import process

_LONGEST_DELAY_SECONDS = 2.0

_signs: list[str] | None = None  # while a measurement is watched


class Paused(Exception):
    """It takes the place of whatever the measurement gave, be that a result or a failure."""


@contextmanager
def void_if_paused() -> Iterator[None]:
    global _signs
    _signs = []
    handlers = {signal.SIGTSTP: _suspend, signal.SIGCONT: _resume}
    earlier = {number: signal.signal(number, handler) for number, handler in handlers.items()}
    try:
        yield
    except Exception:
        raise_if_paused()
        raise
    else:
        raise_if_paused()
    finally:
        _signs = None
        for number, handler in earlier.items():
            signal.signal(number, handler)


def raise_if_paused() -> None:
    if _signs:
        raise Paused(_signs[0])


@contextmanager
def expecting(seconds: float, clock_seconds: Callable[[], float] = time.time) -> Iterator[None]:
    """Around a short wait. A frozen container or a sleeping machine sends no signal."""
    started = clock_seconds()
    yield
    if (late_seconds := clock_seconds() - started - seconds) > _LONGEST_DELAY_SECONDS:
        _note(f"the meters stood still for {late_seconds:.0f} s")
    raise_if_paused()


def _note(sign: str) -> None:
    if _signs is not None:
        _signs.append(sign)


def _resume(*_: object) -> None:
    _note("the run was suspended")


def _suspend(*_: object) -> None:
    """Whoever presses Ctrl-Z wants the machine back."""
    _resume()
    process.end_all()
    signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(os.getpid(), signal.SIGTSTP)
