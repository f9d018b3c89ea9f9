import subprocess
import sys
import traceback

from cellbench import PACKAGE_ROOT
from cellbench.worker import layout

POOLS_OF_NEW_OBJECTS = """
from cellbench.worker import layout
kept = [bytes(15) for _ in range(34_000)]
del kept[::300]  # a hole in each of 100 pools
count = lambda objects: len({id(one) // 2**14 for one in objects})
print(count(before := [bytes(15) for _ in range(50)]))
layout.make_room()
print(count([bytes(15) for _ in range(50)]))
"""


def test_once_the_holes_are_filled_new_objects_lie_together():
    words = [sys.executable, "-c", POOLS_OF_NEW_OBJECTS]
    before, after = map(int, subprocess.check_output(words, cwd=PACKAGE_ROOT.parent).split())
    assert after < 10 < 30 < before  # its own passing objects leave a few


def test_each_turn_has_its_own_depth_and_its_own_place_for_new_objects():
    seen = []

    def work():
        seen.append((len(traceback.extract_stack()), id(bytes(60))))

    for _ in range(200):
        layout.in_another(work)
    depths, places = map(set, zip(*seen, strict=True))
    assert len(seen) == 200
    assert len(depths) > 10
    assert len(places) > 20


def test_a_step_may_recurse_as_deeply_in_any_turn():
    def room():
        try:
            return 1 + room()
        except RecursionError:
            return 0

    limit, usual, rooms = sys.getrecursionlimit(), room(), []
    try:
        layout.make_room()
        for _ in range(100):
            layout.in_another(lambda: rooms.append(room()))
    finally:
        sys.setrecursionlimit(limit)
    assert min(rooms) >= usual
