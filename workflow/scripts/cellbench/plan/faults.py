"""An error that a suite did not mean to raise costs only the family that raised it."""

import errno
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from cellbench.core.cell import base_name
from cellbench.core.errors import CellbenchError
from cellbench.plan.suites import describe_fault, registry

_OF_THE_MACHINE = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES, errno.EPIPE)


@contextmanager
def contained(family: str, broken: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        if isinstance(error, CellbenchError) or getattr(error, "errno", None) in _OF_THE_MACHINE:
            raise
        why = describe_fault(registry().owners[base_name(family)], error)
        origin = traceback.extract_tb(error.__traceback__)[-1]
        broken.setdefault(family, f"{why} (see {origin.filename}, line {origin.lineno})")
