"""The search for the largest batch that fits. Its state follows from its attempts alone."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from cellbench.core.cell import Cell

FITS, OUT_OF_MEMORY = "ok", "oom"
# By batch size: one of the two outcomes above, or else why the attempt gave neither.
Attempts = Mapping[int, str]


@dataclass(frozen=True)
class Search:
    first: Cell
    ceiling: int

    def attempt(self, batch: int) -> Cell:
        return replace(self.first, batch=batch)


@dataclass(frozen=True)
class Limit:
    largest_batch: int | None
    is_confirmed: bool
    detail: str

    def __str__(self) -> str:
        state = "confirmed" if self.is_confirmed else "unconfirmed"
        if self.largest_batch is None:
            return f"no batch fits, {state}: {self.detail}"
        bound = "" if self.is_confirmed else "at least "
        return f"largest batch {bound}{self.largest_batch}, {state}: {self.detail}"


def next_batch(search: Search, attempts: Attempts) -> int | None:
    """Double until an attempt fails, then bisect. None once the search is over."""
    fits, fails = _bracket(attempts)
    if not attempts:
        return search.first.batch
    if fails is None:
        return min(2 * fits, search.ceiling) if fits < search.ceiling else None
    is_broken = not fits and attempts[fails] != OUT_OF_MEMORY
    return None if is_broken or fails - fits == 1 else (fits + fails) // 2


def find_limit(attempts: Attempts, ceiling: int | None) -> Limit:
    fits, fails = _bracket(attempts)
    if fails is None and ceiling is not None and fits >= ceiling:
        detail = f"the search reached its ceiling of {ceiling}, set by max_batch or by the data"
    elif fails is not None and attempts[fails] != OUT_OF_MEMORY:
        detail = f"batch {fails} failed, but not for lack of memory: {attempts[fails]}"
    elif fails != fits + 1:
        detail = "the search is not finished"
    elif not fits:
        detail = "even batch 1 ran out of memory"
    else:
        return Limit(fits, True, f"batch {fails} ran out of memory")
    return Limit(fits or None, False, detail)


def _bracket(attempts: Attempts) -> tuple[int, int | None]:
    """The largest batch that fitted, or 0, and the smallest above it that did not."""
    fits = max((batch for batch, outcome in attempts.items() if outcome == FITS), default=0)
    return fits, min((batch for batch in attempts if batch > fits), default=None)
