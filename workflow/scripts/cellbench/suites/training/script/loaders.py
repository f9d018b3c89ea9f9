"""What a script loops over. Here it is any iterable; torch_loader.py has the DataLoader."""

import functools
from collections.abc import Iterable, Iterator, Sized
from typing import Any

from cellbench.suite import Json
from cellbench.suites.training.script.batches import count_samples


class Loader:
    burst = 1  # the batches that arrive together
    depth = 0  # those that may wait in its queue
    number = 0  # of the script's object
    likeness: object = None  # equal for one that is made anew
    is_named = False  # by the user

    def __init__(self, batches: Iterable[Any]) -> None:
        self._batches = batches
        self.can_restart = not isinstance(batches, Iterator)

    @functools.cached_property
    def length(self) -> int | None:
        return len(self._batches) if isinstance(self._batches, Sized) else None

    @property
    def facts(self) -> Json:
        label = f"the {type(self._batches).__name__} that build returned"
        return {"label": label, "counts_by_axis": True}

    def count(self, batch: Any, index: int) -> int | None:
        """The samples of an epoch's batch."""
        return count_samples(batch)

    def start(self) -> Iterator[Any]:
        """Beside the script's own loop."""
        return iter(self._batches)

    def for_profile(self) -> "Loader":
        return self

    def seconds_to_copy(self, batch: Any) -> float | None:
        """To the device, if there is one."""
        return None

    def looks_like_training(self) -> bool:
        return False
