"""The memory of the process that is timed."""

import re
from pathlib import Path

_STATUS = Path("/proc/self/status")


def peak_resident_mib() -> float | str:
    """With mapped files, since some runtimes map their weights and others copy them."""
    peak = _STATUS.exists() and re.search(rb"VmHWM:\s*(\d+)", _STATUS.read_bytes())
    return int(peak[1]) / 1024 if peak else f"this system has no VmHWM in {_STATUS}"
