"""The measuring process of an augmentation cell."""

import math
import random
from pathlib import Path

import numpy as np
import torch

from cellbench.core.spec import Json, digest
from cellbench.suites.augment.backends.interface import Backend
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.contract import Form, shape_gate
from cellbench.suites.augment.data.manifest import read_manifest, reading_order, warm_page_cache
from cellbench.suites.augment.loader import has_workers, open_batches, synchronize
from cellbench.suites.torch_start import start_torch
from cellbench.worker.channel import Reporter
from cellbench.worker.user_code import exempt_from_watch
from cellbench.worker.window import Window, time_window


def main(assignment: Json, reporter: Reporter) -> Json:
    backend = Backend(**assignment["backend"])
    context = Context.from_json({**assignment["context"], "seed": assignment["seed"]})
    window = Window(
        context.warmup_batches, context.measured_batches, context.workers * context.prefetch
    )
    manifest = read_manifest(Path(assignment["manifest"]))
    files = reading_order(manifest.files, context.seed, window.total_batches * context.batch)
    exempt_from_watch(file.path for file in files)
    backend.load()
    warmed_files = warm_page_cache(files)
    set_up(context)

    reporter.imports_done()
    batches = open_batches(backend, context, files)
    forms: set[Form] = set()
    last = torch.empty(0)

    def step() -> None:
        nonlocal last
        last = next(batches)
        synchronize(context.device)
        forms.add(Form.of(last))

    batch_seconds = time_window(step, window, reporter, has_workers=has_workers(backend, context))
    return {
        "metrics": {"throughput": context.batch * len(batch_seconds) / math.fsum(batch_seconds)},
        "samples": {"batch_seconds": batch_seconds},
        "gates": {"shape": shape_gate(forms, last, context, is_users=backend.library is None)},
        "notes": [
            f"the page cache was warmed by reading the {warmed_files:,} files before timing",
            *assignment["notes"],
        ],
        "threads": {"consumer": torch.get_num_threads(), "each_worker": 1},
        "provenance": {
            "file_order": digest([file.sha256 for file in files]),
            "files_read": warmed_files,
        },
    }


def set_up(context: Context) -> None:
    start_torch(context.device, context.consumer_threads)
    random.seed(context.seed)
    np.random.seed(context.seed)
    torch.manual_seed(context.seed)
