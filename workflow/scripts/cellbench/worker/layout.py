"""Gives a process a layout of its own in memory.

Where its objects lie can change a step's time by several percent, and two processes of one program
lay them out alike. An edit that merely moves them would then look slower in every seed.
"""

import operator
import os
import sys
from collections.abc import Callable

_POOL_BYTES = 2**14  # Python keeps objects of one size together in these
_INTEGER_BYTES, _EMPTY_STRING_BYTES = 32, 33
_SMALL_SIZES_BYTES = range(_INTEGER_BYTES, 129, 16)
_MOST_POOLS_OF_HOLES, _TURNS_KEPT = 64, 32
_MOST_DEPTH = 16  # calls, whose frames span more than a page of the native stack

_padding: list[object] = []
_passing: list[object] = []


def draw() -> None:
    """Not from the cell's seed, which the rows of a race share."""
    draws = iter(os.urandom(64))
    _padding.extend(_objects(size, next(draws) / 256) for size in range(48, 513, 16))
    _padding.extend(object() for _ in range(next(draws)))
    _padding.extend(one / 7 for one in range(next(draws)))
    _padding.extend(bytes(512 + 16 * next(draws)) for _ in range(8))  # these come from malloc
    # A class takes its places in the cache of attributes by the order of its first use.
    classes = [type("Padding", (), {"size": 0}) for _ in range(next(draws) // 4)]
    _padding.extend((one, vars(one), one.size) for one in classes)  # type: ignore[attr-defined]


def make_room() -> None:
    """For `in_another`. An object in the last hole of a pool costs more, so holes are filled."""
    sys.setrecursionlimit(sys.getrecursionlimit() + 2 * (_MOST_DEPTH + 2))
    for size_bytes in _SMALL_SIZES_BYTES:
        for _ in range(_MOST_POOLS_OF_HOLES):
            _padding.append(fillers := _objects(size_bytes, 1))
            if len({id(one) // _POOL_BYTES for one in fillers}) <= 2:
                break


def in_another(work: Callable[[], object]) -> None:
    """Draws anew what can still move: the stack's depth, and where the next small objects go.

    One place can slow a step by half. With a new one for each turn, that spoils no whole seed.
    """
    depth, *draws = os.urandom(1 + len(_SMALL_SIZES_BYTES))
    if len(_passing) == _TURNS_KEPT:  # freeing in each turn would leave new holes
        _passing.clear()
    _passing.append([*map(_objects, _SMALL_SIZES_BYTES, (drawn / 256 / 8 for drawn in draws))])
    _descend(depth % _MOST_DEPTH, work)


def _objects(size_bytes: int, pools: float) -> list[object]:
    count = int(pools * _POOL_BYTES / size_bytes)
    if size_bytes == _INTEGER_BYTES:
        return [*range(1000, 1000 + count)]  # smaller ones are shared
    return [*map(bytes, [size_bytes - _EMPTY_STRING_BYTES] * count)]


def _descend(depth: int, work: Callable[[], object]) -> object:
    return operator.call(_descend, depth - 1, work) if depth else work()  # by way of native code
