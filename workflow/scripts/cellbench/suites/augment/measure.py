"""The measuring process of an augmentation cell."""

import math
import random
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import torch

from cellbench.core.spec import Json, digest
from cellbench.suites.augment import page_cache
from cellbench.suites.augment.backends.interface import Backend
from cellbench.suites.augment.consumer import Consumer
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.contract import Form, shape_gate
from cellbench.suites.augment.data.manifest import check_unchanged, read_manifest, reading_order
from cellbench.suites.augment.formats.table import FORMATS
from cellbench.suites.augment.loader import has_workers, open_batches, synchronize
from cellbench.suites.torch_start import start_torch
from cellbench.worker import board
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.messages import WindowOpened
from cellbench.worker.window import Made, Window, seconds_to_make, time_window

# A stop cuts one sample of each worker. If the user's code then waits or spins on a clock, even in
# native code, it gains the rest of that sample: in a turn of this many, under 1% on average.
_USERS_SAMPLES_IN_A_TURN = 64


def main(assignment: Json, reporter: Reporter) -> Json:
    backend = Backend(**assignment["backend"])
    context = Context.from_json({**assignment["context"], "seed": assignment["seed"]})
    window = Window(
        context.warmup_batches, context.measured_batches, context.workers * context.prefetch
    )
    files = []
    if not context.stream:
        manifest = read_manifest(Path(assignment["manifest"]))
        files = reading_order(manifest.files, context.seed, window.total_batches * context.batch)
        check_unchanged(files)
    paths = context.stream.get("shards") or list(dict.fromkeys(file.path for file in files))
    import_libraries(backend, context)
    reasons: list[str] = []
    if context.is_cold:
        page_cache.drop_pages(paths)
    else:
        reasons = page_cache.warm(paths)
    set_up(context)
    reporter.imports_done()
    lengths = [file.size_bytes for file in files]
    counts = [page_cache.storage_bytes()]
    made: list[Made] = []
    workers = context.workers if has_workers(backend, context) else 0
    # The model's own steps take turns with the fed ones, where the loader can be held still.
    can_hold = backend.takes_decoders and context.device == "cpu" and not context.is_cold
    if consumer := Consumer(context) if context.consumer else None:
        consumer.warm_up(reporter)
        if not can_hold:
            consumer.time_alone(reporter)
    batches = open_batches(backend, context, files, lengths, made)
    edges = window.warmup_batches, window.warmup_batches + window.measured_batches
    forms: set[Form] = set()
    last, taken = torch.empty(0), 0

    def step() -> None:
        nonlocal last, taken
        if context.is_cold and taken == window.warmup_batches:
            counts.append(page_cache.storage_bytes())
        try:
            with nullcontext() if workers else board.at_work():  # workers keep their own accounts
                last = next(batches)
        except StopIteration:
            raise CellFailed("its stream ended within the window; raise limit") from None
        if consumer:
            consumer.step(last)
        taken += 1
        if not consumer or taken in edges:  # a training loop does not wait for each step
            synchronize(context.device)
        forms.add(Form.of(last))
        if context.is_cold and taken == edges[1]:
            counts.append(page_cache.storage_bytes())
        if consumer and can_hold and taken >= edges[0] and taken % max(workers, 1) == 0:
            consumer.time_alone(reporter, steps=max(workers // 2, 1))

    def running_seconds() -> float:
        return board.running_seconds() - (consumer.spent_seconds if consumer else 0)

    def offer(usual_seconds: float) -> WindowOpened:
        sample_seconds = usual_seconds * max(workers, 1) / context.batch
        least_seconds = 0 if backend.library else _USERS_SAMPLES_IN_A_TURN * sample_seconds
        return WindowOpened("slices", "", least_seconds)

    batch_seconds = time_window(step, window, reporter, running_seconds, offer)
    making_seconds = seconds_to_make(made, window) if workers and not consumer else 0
    rate = context.batch * len(batch_seconds) / max(math.fsum(batch_seconds), making_seconds)
    metrics: Json = {"throughput": rate}
    if consumer:
        if not can_hold:
            consumer.warm_up(reporter)  # while the loader fills its queue, and falls idle
        if not (can_hold and consumer.spent_seconds):
            consumer.time_alone(reporter)
        metrics |= consumer.metrics(rate)
        metrics |= (
            {"energy_per_sample": "the window also holds the model's own steps"} if can_hold else {}
        )
    del lengths[taken * context.batch :]
    cold: Json = {}
    if context.is_cold:
        timed = lengths[window.warmup_batches * context.batch :]
        cold, reasons = page_cache.judge_cold(counts, sum(lengths), sum(timed))
    how = "emptied of" if context.is_cold else "warmed by reading"
    return {
        "metrics": metrics,
        "samples": {"batch_seconds": batch_seconds, "making_seconds": making_seconds},
        "gates": {"shape": shape_gate(forms, last, context, is_users=backend.library is None)},
        "reasons": reasons,
        "files_in_spec": paths,  # so they are no further inputs
        "notes": [
            f"the page cache was {how} the {len(paths):,} files before timing",
            *assignment["notes"],
        ],
        "threads": {"consumer": torch.get_num_threads(), "each_worker": 1},
        "provenance": {
            "file_order": digest([file.sha256 for file in files] or lengths),
            **({"files_read": len(paths)} if files else {}),
            **({"cold_reads": cold} if cold else {}),
            **({"reading": assignment["reading"]} if assignment.get("reading") else {}),
        },
    }


def import_libraries(backend: Backend, context: Context) -> None:
    """Before any worker is forked, and before memory is read."""
    if backend.takes_decoders:
        backend.build_decode(context)
    if context.stream:
        FORMATS[context.stream["format"]].load()


def set_up(context: Context) -> None:
    start_torch(context.device, context.consumer_threads)
    random.seed(context.seed)
    np.random.seed(context.seed)
    torch.manual_seed(context.seed)
