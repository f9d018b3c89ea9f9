"""The order in which rivals run, so that none always goes first."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

Rival = TypeVar("Rival")


def in_rounds(rivals: Sequence[Rival], seeds: Sequence[int]) -> Iterator[tuple[Rival, int]]:
    """A round for each seed. Round r starts at rival r."""
    for turn, seed in enumerate(seeds):
        for place in range(len(rivals)):
            yield rivals[(turn + place) % len(rivals)], seed
