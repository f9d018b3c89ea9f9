"""The training step that a row's batches feed, and the rate that it has by itself."""

import difflib
import multiprocessing
import os
import signal
import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

import torch

from cellbench.core.spec import Json
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.loader import synchronize
from cellbench.worker import clock
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.user_code import load_function

_WARMUP_STEPS = {"cpu": 2, "cuda": 15}
_OWN_STEPS = {"cpu": 5, "cuda": 25}  # before the loader, and again after it


def build_model(context: Context) -> torch.nn.Module:
    """Untrained. A name that both libraries have means torchvision's."""
    name = context.consumer
    if ".py:" in name:
        facts = {key: getattr(context, key) for key in ("batch", "seed", "device", "size")}
        model = load_function(*name.rsplit(":", 1))(SimpleNamespace(**facts))
    elif name.startswith("timm:"):
        import timm  # late: each model needs only its own library

        if not timm.is_model(name := name.removeprefix("timm:")):
            raise CellFailed(f"timm has no model {name}; timm.list_models() names them")
        model = timm.create_model(name)
    else:
        from torchvision import models

        if name.lower() not in (known := models.list_models(models)):
            close = "".join(f" (is it {one}?)" for one in difflib.get_close_matches(name, known, 1))
            raise CellFailed(f"torchvision has no classifier {name}{close}; timm's are timm:NAME")
        model = models.get_model(name)
    if not isinstance(model, torch.nn.Module):
        raise CellFailed(f"it returned a {type(model).__name__}; return an nn.Module")
    return model


class Consumer:
    def __init__(self, context: Context) -> None:
        self._context, model = context, build_model(context).to(context.device).train()
        self._optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9, weight_decay=1e-4)
        self._model = torch.compile(model) if context.compile else model
        shape, dtype = (context.batch, *context.sample_shape), getattr(torch, context.dtype)
        self._resident = torch.randn(shape, dtype=dtype, device=context.device)
        self._own_seconds: list[float] = []  # of a step, for each stretch of them
        self.spent_seconds = 0.0  # in those stretches

    def step(self, images: torch.Tensor) -> None:
        device, is_cast = self._context.device, self._context.autocast
        with torch.autocast(device, torch.bfloat16, enabled=is_cast):
            scores = self._model(images if is_cast else images.float())
            scores = scores if torch.is_tensor(scores) else scores[0]
            # Labels that could be learnt would shrink the gradients into slow denormal numbers.
            labels = torch.randint(scores.shape[1], scores.shape[:1], device=device)
            loss = torch.nn.functional.cross_entropy(scores, labels)
        torch.autograd.backward(loss)
        self._optimizer.step()
        self._optimizer.zero_grad()

    def warm_up(self, reporter: Reporter) -> None:
        for _ in range(_WARMUP_STEPS[self._context.device]):
            self.step(self._resident)
            reporter.still_working()

    def time_alone(self, reporter: Reporter, steps: int = 0) -> None:
        """On a batch that is there already, while any workers stand still."""
        entered, steps = clock.wall_seconds(), steps or _OWN_STEPS[self._context.device]
        with _stopped([child.pid for child in multiprocessing.active_children() if child.pid]):
            synchronize(self._context.device)
            started = clock.wall_seconds()
            for _ in range(steps):
                self.step(self._resident)
                reporter.still_working()
            synchronize(self._context.device)
            self._own_seconds.append((clock.wall_seconds() - started) / steps)
        self.spent_seconds += clock.wall_seconds() - entered

    def metrics(self, throughput: float) -> Json:
        own_rate = self._context.batch / statistics.fmean(self._own_seconds)
        return {"share_of_step": throughput / own_rate, "step_throughput": own_rate}


@contextmanager
def _stopped(pids: list[int]) -> Iterator[None]:
    """So that the loader's queue is afterwards as it was before."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)
