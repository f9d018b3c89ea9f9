"""The training loop for a recipe that is a `build(context)`. It runs as the script."""

import random
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from cellbench.suite import load_function, wait_for_jax
from cellbench.suites.training.script import link
from cellbench.suites.training.script.loaders import Loader
from cellbench.suites.training.script.passes import Pass
from cellbench.suites.training.script.session import session


def train() -> None:
    source, function = link.orders()["build"]
    context = {key: link.orders()[key] for key in ("seed", "batch", "device")}
    session.watch.is_told_of_steps = True
    build = load_function(source, function)
    random.seed(context["seed"])
    built = build(SimpleNamespace(**context))
    is_pair = isinstance(built, tuple) and len(built) == 2
    if not (is_pair and isinstance(built[0], Iterable) and callable(built[1])):
        link.stop_script(
            f"{source}:{function} must return (batches, step): an iterable, and a function that "
            "takes one batch"
        )
    batches, step = built
    torch, result = sys.modules.get("torch"), None
    is_watched = torch and isinstance(batches, torch.utils.data.DataLoader)
    while True:
        steps_before = session.watch.steps
        for batch in batches if is_watched else _watched(Loader(batches)):
            wait_for_jax(result)  # a step may overlap the next batch's loading, and no more
            result = step(batch)
            session.watch.end_step()
        if session.watch.steps == steps_before:
            return


def _watched(loader: Loader) -> Iterator[Any]:
    iterator: list[Iterator[Any]] = []

    def begin() -> Pass:
        iterator.append(loader.start())
        return Pass(loader, lambda: iterator[0], next)

    own = session.watch.start(begin)
    with suppress(StopIteration):
        while True:
            yield session.watch.draw(own, iterator[0])
