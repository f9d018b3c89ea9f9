import subprocess
import sys

# As Snakemake's scheduler does, it holds the lock that its handler takes.
SIGNALLED_UNDER_A_LOCK = """
import signal, threading
from cellbench.plan.lifeline import call_on_sigterm

lock, calls = threading.Lock(), threading.Semaphore(0)
def stop():
    with lock:
        calls.release()
call_on_sigterm(stop)
with lock:
    signal.raise_signal(signal.SIGTERM)
    signal.raise_signal(signal.SIGTERM)
print(calls.acquire() and calls.acquire())
"""


def test_signals_that_come_while_their_handlers_lock_is_held_do_not_hang():
    command = [sys.executable, "-c", SIGNALLED_UNDER_A_LOCK]
    assert subprocess.check_output(command, text=True, timeout=60) == "True\n"
