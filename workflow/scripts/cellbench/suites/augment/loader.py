"""The pipeline that every implementation shares: workers, collation, the copy and Normalize."""

import functools
import gc
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, IterableDataset, default_collate, get_worker_info

from cellbench.suites.augment.backends.interface import Backend, BatchFunction, SampleFunction
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.formats.table import FORMATS
from cellbench.suites.augment.loader_settings import torch_settings
from cellbench.suites.augment.normalize import Normalize
from cellbench.worker import board
from cellbench.worker.window import Made


class Samples(Dataset[torch.Tensor]):
    def __init__(self, backend: Backend, context: Context, files: list[ImageFile]) -> None:
        self._backend = backend
        self._context = context
        self._files = files
        self._sample: SampleFunction
        self._board = board.path  # a spawned worker has to join it

    def build(self) -> None:
        """Run in the process that will use the result, so no transform is ever pickled."""
        board.join(self._board)
        self._sample = self._backend.build_sample(self._context)
        _exempt_imports_from_collection()

    def __len__(self) -> int:
        return len(self._files)

    def __getitems__(self, indices: list[int]) -> list[torch.Tensor]:
        worker = get_worker_info()
        with board.at_work(worker.id) if worker else nullcontext():
            return [self[index] for index in indices]

    def __getitem__(self, index: int) -> torch.Tensor:
        try:
            return self._sample(self._files[index])
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RuntimeError(f"{cause} (on {self._files[index].path})") from error


class Encoded:
    """Makes a stream's samples. Each comes with its length in bytes, in place of its label."""

    def __init__(self, backend: Backend, context: Context) -> None:
        self._backend, self._context = backend, context

    @functools.cached_property
    def _load(self) -> Callable[[bytes], torch.Tensor]:
        """Built in the process that uses it."""
        load = self._backend.build_load(self._context)
        _exempt_imports_from_collection()
        return load

    def __call__(self, content: bytes, label: object) -> tuple[torch.Tensor, int]:
        return self._load(content), len(content)


class Stamped:
    """Collates a batch, and tells which worker finished it, and when."""

    def __init__(self, collate: Callable[[Any], Any] = default_collate) -> None:
        self._collate, self._board = collate, board.path

    def __call__(self, samples: list[Any]) -> tuple[Any, int, float]:
        board.join(self._board)
        worker = get_worker_info()
        return self._collate(samples), worker.id if worker else 0, board.running_seconds()


class JoinedEpochs(IterableDataset[Any]):
    """Each worker reads its own shards again, so one that has none stays idle."""

    def __init__(self, epoch: Iterable[Any], epochs: int, stops: list[int | None]) -> None:
        self._epoch, self._epochs, self._stops = epoch, epochs, dict(enumerate(stops))

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        samples = itertools.chain.from_iterable(itertools.repeat(self._epoch, self._epochs))
        return itertools.islice(samples, self._stops.get(worker.id) if worker else None)


def has_workers(backend: Backend, context: Context) -> bool:
    return bool(context.workers) and not hasattr(backend.load(), "build_batches")


def open_batches(
    backend: Backend,
    context: Context,
    files: list[ImageFile],
    lengths: list[int] | None = None,
    made: list[Made] | None = None,
) -> Iterator[torch.Tensor]:
    """Build the pipeline and start its workers. Each batch is normalised and on the device.

    A stream does not read `files`. It adds each sample's length in bytes to `lengths`.
    `made` gains an entry for each batch that is read.
    """
    if own_loader := getattr(backend.load(), "build_batches", None):
        _exempt_imports_from_collection()
        batches: Iterator[torch.Tensor] = own_loader(context, files, backend.on_device)
        return batches
    device_stages, mix = backend.build_batch(context), backend.build_mixing(context)
    reuses = context.dtype == "float16" and not context.consumer
    normalize: BatchFunction = Normalize(
        context.mean, context.std, context.device, context.dtype, reuses
    )
    if getattr(backend.load(), "NORMALIZES", False):
        normalize = functools.partial(torch.as_tensor, dtype=getattr(torch, context.dtype))

    def finish(batch: torch.Tensor) -> torch.Tensor:
        return mix(normalize(device_stages(batch.to(context.device, non_blocking=True))))

    # One-off device set-up comes first. During the warm-up it would let the queue fill.
    noise = torch.randint(256, context.sample_shape, dtype=torch.uint8)
    finish(torch.stack([noise.half() / 255 if context.is_float else noise] * context.batch))
    synchronize(context.device)
    _exempt_imports_from_collection()

    def unstamp(stamped: tuple[Any, int, float]) -> Any:
        if made is not None:
            made.append(Made(*stamped[1:], board.running_seconds()))
        return stamped[0]

    if not context.stream:
        return map(finish, map(unstamp, _loader(Samples(backend, context, files), context)))

    def note_and_finish(batch: list[torch.Tensor]) -> torch.Tensor:
        if lengths is not None:
            lengths.extend(batch[1].tolist())
        return finish(batch[0])

    stream = open_stream(context, Encoded(backend, context), Stamped)
    return map(note_and_finish, map(unstamp, stream))


def open_stream(
    context: Context,
    prepare: Callable[[bytes, Any], Any],
    around_collate: Callable[[Any], Any] = lambda collate: collate,
) -> Any:
    stream, settings = context.stream, torch_settings(context)
    open_loader = getattr(FORMATS[stream["format"]].load(), f"open_{stream['format']}")
    if stream["format"] == "litdata":  # whose loader takes only its own data set
        settings["collate_fn"] = around_collate(default_collate)
        return open_loader(stream, prepare, context.seed, **settings)
    loader = open_loader(stream, prepare, context.seed, **settings)
    joined = JoinedEpochs(loader.dataset, stream["epochs"], stream["stops"])
    return DataLoader(joined, collate_fn=around_collate(loader.collate_fn), **settings)


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.current_stream().synchronize()  # not the streams that prefetch later batches


def _loader(samples: Samples, context: Context) -> DataLoader[torch.Tensor]:
    if not context.workers:
        samples.build()
    return DataLoader(
        samples,
        generator=torch.Generator().manual_seed(context.seed),
        collate_fn=Stamped(),
        worker_init_fn=_build_in_worker,
        **torch_settings(context),
    )


def _exempt_imports_from_collection() -> None:
    """Python's first full collection walks every imported object, and copies a forked worker's
    pages as it goes. That half second comes once in a training run, but would land in the window.
    """
    gc.freeze()


def _build_in_worker(_: int) -> None:
    worker = get_worker_info()
    assert worker and isinstance(worker.dataset, Samples)
    worker.dataset.build()
