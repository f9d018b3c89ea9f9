"""Whether an iterable data set gives its samples again with more workers.

Each worker iterates a copy of its own. Unless the data set shares them out, each gives them all.
"""

from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils.data import DataLoader

from cellbench.suite import Json, clock
from cellbench.suites.training.script.batches import fingerprint
from cellbench.suites.training.script.torch_feed import changed, plain_iter, shut_down

_SECONDS = 1.5
_MOST_ADDED_REPEATS = 0.02
_LEAST_KEPT = 0.9  # each worker may drop a last, smaller batch
plain_worker_info = torch.utils.data.get_worker_info
_has_asked = False


def get_worker_info() -> Any:
    global _has_asked
    info = plain_worker_info()
    _has_asked |= info is not None
    return info


@dataclass
class _Epoch:
    marks: list[str] = field(default_factory=list)
    is_whole: bool = False
    has_asked: bool = False

    def repeated_share(self, count: int) -> float:
        return 1 - len(set(self.marks[:count])) / max(count, 1)


def same_samples(loader: DataLoader[Any], workers: int) -> Json:
    """The gate, for the loader with this many workers in place of its own."""
    own, other = _read(loader, loader.num_workers), _read(loader, workers)
    count, before, after = min(len(own.marks), len(other.marks)), len(own.marks), len(other.marks)
    is_more = own.is_whole and after > before
    if is_more or (own.is_whole and other.is_whole and after < _LEAST_KEPT * before):
        more = "" if other.is_whole else "at least "
        fault = f"an epoch gives {more}{after:,} samples in place of {before:,}"
    elif other.repeated_share(count) > own.repeated_share(count) + _MOST_ADDED_REPEATS:
        fault = f"{other.repeated_share(count):.0%} of its first samples come again"
    elif workers > 1 and not other.has_asked:
        fault = "it never asks which worker it is in, so each worker gives all of its samples"
    else:
        return {"passed": True, "detail": f"no more of the first {count:,} samples come again"}
    name = type(loader.dataset).__name__
    detail = f"{name} repeats or loses samples with {workers} workers: {fault}"
    return {"passed": False, "detail": f"{detail}. Share them out by get_worker_info()"}


def _read(loader: DataLoader[Any], workers: int) -> _Epoch:
    mark = _mark_one if loader.batch_sampler is None else _mark
    iterator = plain_iter(changed(loader, num_workers=workers, collate_fn=mark, pin_memory=False))
    epoch, deadline = _Epoch(), None
    for count, (marks, has_asked) in enumerate(iterator):
        epoch.marks += marks
        epoch.has_asked |= has_asked
        deadline = deadline or clock.wall_seconds() + _SECONDS
        if count > 2 * workers and clock.wall_seconds() > deadline:
            break
    else:
        epoch.is_whole = True
    shut_down(iterator)
    return epoch


def _mark(samples: list[Any]) -> tuple[list[str], bool]:
    return [fingerprint(sample) for sample in samples], _has_asked


def _mark_one(sample: Any) -> tuple[list[str], bool]:
    return _mark([sample])
