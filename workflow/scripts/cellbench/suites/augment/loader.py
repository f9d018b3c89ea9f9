"""The pipeline that every implementation shares: workers, collation, the copy and Normalize."""

import gc
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from cellbench.suites.augment.backends.interface import Backend, SampleFunction
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.worker import heat

_PROBED_BATCH = 2  # in the warm-up, and after any lazy import


class Samples(Dataset[torch.Tensor]):
    def __init__(self, backend: Backend, context: Context, files: list[ImageFile]) -> None:
        self._backend = backend
        self._context = context
        self._files = files
        self._sample: SampleFunction
        self._heat = heat.path  # a spawned worker has to join it
        self._batches = 0

    def build(self) -> None:
        """Run in the process that will use the result, so no transform is ever pickled."""
        heat.join(self._heat)
        self._sample = self._backend.build_sample(self._context)
        _exempt_imports_from_collection()

    def __len__(self) -> int:
        return len(self._files)

    def __getitems__(self, indices: list[int]) -> list[torch.Tensor]:
        self._batches += 1
        worker = get_worker_info()
        with heat.at_work(worker.id) if worker else nullcontext():
            if self._batches == _PROBED_BATCH:
                return heat.probe(lambda: [self[index] for index in indices])
            return [self[index] for index in indices]

    def __getitem__(self, index: int) -> torch.Tensor:
        try:
            return self._sample(self._files[index])
        except Exception as error:
            cause = f"{type(error).__name__}: {error}".splitlines()[0]
            raise RuntimeError(f"{cause} (on {self._files[index].path})") from error


class Normalize:
    """To float16, then (x − mean) / std, on the device that holds the batch.

    Each result overwrites the last. A new tensor for every batch would fragment the heap, and add
    up to 200 MiB of noise to the peak.
    """

    def __init__(self, context: Context) -> None:
        def per_channel(values: list[float], full_scale: int) -> torch.Tensor:
            scaled = [value * full_scale for value in values]
            shape = (-1, *[1] * (len(context.sample_shape) - 1))
            return torch.tensor(scaled, dtype=torch.float16, device=context.device).view(shape)

        self._output = torch.empty(0)
        self._mean = {scale: per_channel(context.mean, scale) for scale in (1, 255)}
        self._std = {scale: per_channel(context.std, scale) for scale in (1, 255)}

    def __call__(self, batch: torch.Tensor) -> torch.Tensor:
        scale = 255 if batch.dtype == torch.uint8 else 1
        if self._output.shape != batch.shape:
            self._output = torch.empty(batch.shape, dtype=torch.float16, device=batch.device)
        return self._output.copy_(batch).sub_(self._mean[scale]).div_(self._std[scale])


def has_workers(backend: Backend, context: Context) -> bool:
    return bool(context.workers) and not hasattr(backend.load(), "build_batches")


def open_batches(
    backend: Backend, context: Context, files: list[ImageFile]
) -> Iterator[torch.Tensor]:
    """Build the pipeline and start its workers. Each batch is normalised and on the device."""
    if own_loader := getattr(backend.load(), "build_batches", None):
        _exempt_imports_from_collection()
        batches: Iterator[torch.Tensor] = own_loader(context, files, backend.on_device)
        return batches
    device_stages, normalize = backend.build_batch(context), Normalize(context)

    def finish(batch: torch.Tensor) -> torch.Tensor:
        return normalize(device_stages(batch.to(context.device, non_blocking=True)))

    # One-off device set-up comes first. During the warm-up it would let the queue fill.
    noise = torch.randint(256, context.sample_shape, dtype=torch.uint8)
    finish(torch.stack([noise.half() / 255 if context.is_float else noise] * context.batch))
    synchronize(context.device)
    _exempt_imports_from_collection()
    return map(finish, _loader(Samples(backend, context, files), context))


def synchronize(device: str) -> None:
    if device == "cuda":
        torch.cuda.current_stream().synchronize()  # not the streams that prefetch later batches


def _loader(samples: Samples, context: Context) -> DataLoader[torch.Tensor]:
    parallel: dict[str, Any] = {
        "num_workers": context.workers,
        "prefetch_factor": context.prefetch,
        "multiprocessing_context": context.start_method,
        "worker_init_fn": _build_in_worker,
    }
    if not context.workers:
        samples.build()
    return DataLoader(
        samples,
        batch_size=context.batch,
        pin_memory=context.device == "cuda",
        generator=torch.Generator().manual_seed(context.seed),
        **(parallel if context.workers else {}),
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
