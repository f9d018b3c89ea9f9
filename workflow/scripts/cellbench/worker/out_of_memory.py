"""Tells running out of memory from any other failure."""

import re
import signal

_MESSAGES = re.compile(
    r"CUDA out of memory|CUDA error: out of memory|cudaErrorMemoryAllocation"
    r"|CUDA_ERROR_OUT_OF_MEMORY|out of memory.*cudaMalloc|CUDA Error: 2 in"
    r"|CU(BLAS|DNN)_STATUS_\w*ALLOC(ATION)?_FAILED|Can't allocate \d+ bytes on device"
    r"|Out of memory allocating [\d,]+ bytes"
    r"|std::bad_alloc|bad allocation|DefaultCPUAllocator.*can't allocate memory"
    r"|^MemoryError|ResourceExhaustedError|RESOURCE_EXHAUSTED|OOM when allocating",
    re.IGNORECASE | re.MULTILINE,
)
_SHELL_SIGNAL_BASE = 128


def allocation_message(text: str) -> str | None:
    """The line in which an allocator says that it failed."""
    lines = (line.strip()[:1000] for line in reversed(text.splitlines()))
    return next((line for line in lines if _MESSAGES.search(line)), None)


def ending_signal(status: int) -> int | None:
    """The signal that ended a process, or the child of a shell script that wraps it."""
    number = -status if status < 0 else status - _SHELL_SIGNAL_BASE
    return number if number in signal.valid_signals() else None


def may_be_out_of_memory(status: int) -> bool:
    """An uncaught C++ exception aborts. Any other signal is a crash, whatever was printed."""
    return status != 0 and ending_signal(status) in (None, signal.SIGABRT)


def describe_signal(number: int) -> str:
    return f"crashed with signal {number} ({signal.strsignal(number)})"
