import math
import threading

import pytest

from cellbench.suites.inference.room import Room


@pytest.mark.parametrize(
    ("cores", "needs_mib", "are_together"),
    [
        (2, (10, 90), True),
        (1, (10, 10), False),
        (2, (10, 91), False),
        (2, (math.inf, 0), False),
    ],
)
def test_a_build_waits_for_a_core_and_for_its_own_memory(cores, needs_mib, are_together):
    room, has_begun = Room(cores, 100), threading.Event()

    def second():
        with room.taken(needs_mib[1]):
            has_begun.set()

    with room.taken(needs_mib[0]):
        threading.Thread(target=second).start()
        assert has_begun.wait(30 if are_together else 0.05) == are_together
    assert has_begun.wait(30)
