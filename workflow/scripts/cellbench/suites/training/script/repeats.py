"""Whether a data set gives the same samples with other workers.

Each worker has a copy of it. The copies may all give the whole of a stream, share one open file, or
repeat the draws of one random generator.
"""

import itertools
import random
import sys
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.utils.data import DataLoader, IterableDataset

from cellbench.suite import Json, clock
from cellbench.suites.training.script import link
from cellbench.suites.training.script.batches import fingerprint
from cellbench.suites.training.script.torch_loader import changed, plain_iter

_SECONDS = 1.5
_MOST_ADDED_REPEATS = 0.02
_LEAST_KEPT = 0.9  # each worker may drop a last, smaller batch
_MOST_INDICES, _ASKED_OF_ALL = 256, 4
_plain_worker_info = torch.utils.data.get_worker_info
_has_asked = False


def get_worker_info() -> Any:
    global _has_asked
    info = _plain_worker_info()
    _has_asked |= info is not None
    return info


@dataclass
class _Epoch:
    marks: list[str] = field(default_factory=list)
    is_whole: bool = False
    has_asked: bool = False

    def repeated_share(self, count: int) -> float:
        return 1 - len(set(self.marks[:count])) / max(count, 1)


def same_samples(loader: DataLoader[Any], own_workers: int) -> Json:
    """The gate, for a loader whose workers are on trial."""
    check = _stream_fault if isinstance(loader.dataset, IterableDataset) else _index_fault
    if not (fault := check(loader, own_workers)):
        return {"passed": True, "detail": "its first samples are the same, and are not repeated"}
    name, workers = type(loader.dataset).__name__, loader.num_workers
    return {"passed": False, "detail": f"{name} is not safe with {workers} worker(s): {fault}"}


def _index_fault(loader: DataLoader[Any], own_workers: int) -> str:
    """The usual generators are set back after each sample, so what still varies has its own."""
    if not (workers := loader.num_workers):
        return ""
    is_batched = loader.batch_sampler is not None
    every = itertools.chain.from_iterable(loader.batch_sampler) if is_batched else loader.sampler  # type: ignore[arg-type]
    indices = list(itertools.islice(every, _MOST_INDICES))
    shared = [index for index in indices[:_ASKED_OF_ALL] for _ in range(workers)]
    # The workers go first, as this process would leave them what it opens.
    marks, again = _fetch(loader, workers, shared + indices), _fetch(loader, workers, shared)
    twice = [index for index in indices[: len(marks) - len(shared)] for _ in range(2)]
    own = _fetch(loader, min(own_workers, 1), twice)
    rows = list(zip(own[::2], own[1::2], marks[len(shared) :], strict=False))
    if wrong := sum(first == second != theirs for first, second, theirs in rows):
        return (
            f"{wrong} of {len(rows)} indices give another sample there, as when all read one open "
            "file. Open it in each worker"
        )
    draws = [marks[worker : len(shared) : workers] for worker in range(workers)]
    is_repeated = marks[: len(shared)] == again or (workers > 1 and draws[0] == draws[1])
    if is_repeated and any(first != second for first, second, _ in rows[:_ASKED_OF_ALL]):
        return (
            "each worker, or each epoch, repeats the same random draws. Seed its generator in a "
            "worker_init_fn, from torch.initial_seed()"
        )
    return ""


def _fetch(loader: DataLoader[Any], workers: int, indices: list[Any]) -> list[str]:
    """Each worker's first sample only serves to set its generators."""
    order = [indices[0]] * (skipped := max(workers, 1)) + indices
    key, order = (
        ("sampler", order)
        if loader.batch_sampler is None
        else ("batch_sampler", [[i] for i in order])
    )
    own = {key: order, "collate_fn": _mark_and_set_back, "in_order": True}
    fewest = skipped + _ASKED_OF_ALL * (loader.num_workers + 2)
    return _read(changed(loader, num_workers=workers, **own), fewest).marks[skipped:]


def _mark_and_set_back(samples: Any) -> tuple[list[str], bool]:
    random.seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    state = torch.Generator().manual_seed(0).get_state()
    state[:8] = torch.get_rng_state()[:8]  # the initial seed, by which a worker knows itself
    torch.set_rng_state(state)
    return _mark_one(samples)


def _stream_fault(loader: DataLoader[Any], own_workers: int) -> str:
    mark, workers = _mark_one if loader.batch_sampler is None else _mark, loader.num_workers
    own, other = (
        _read(changed(loader, num_workers=count, collate_fn=mark), 2 * count + 2)
        for count in (own_workers, workers)
    )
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
        return ""
    return f"{fault}. Share them out by get_worker_info()"


def _read(loader: DataLoader[Any], fewest_batches: int) -> _Epoch:
    iterator = plain_iter(changed(loader, pin_memory=False, persistent_workers=False))
    epoch, deadline = _Epoch(), None
    for count, (marks, has_asked) in enumerate(iterator, 1):
        link.still_working()
        epoch.marks += marks
        epoch.has_asked |= has_asked
        deadline = deadline or clock.wall_seconds() + _SECONDS
        if count >= fewest_batches and clock.wall_seconds() > deadline:
            break
    else:
        epoch.is_whole = True
    return epoch


def _mark(samples: list[Any]) -> tuple[list[str], bool]:
    return [fingerprint(sample) for sample in samples], _has_asked


def _mark_one(sample: Any) -> tuple[list[str], bool]:
    return _mark([sample])
