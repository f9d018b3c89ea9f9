"""Runs the script with the settings that are on trial, and gathers the evidence on them.

Every trial is seeded alike, and its first step runs without the remedies. So equal first losses
show that two trials had the same weights and batches.
"""

import math
import os
import random
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils.data import DataLoader

from cellbench.suite import Json, clock, describe_error
from cellbench.suites.training.remedies import AUTOCAST, COMPILE, FUSED, REMEDIES, lines_of
from cellbench.suites.training.script import link, repeats
from cellbench.suites.training.script.patches import (
    in_subclasses,
    is_compiling,
    outside_compiler,
    wrap,
)
from cellbench.suites.training.script.session import session
from cellbench.suites.training.script.sources import Source
from cellbench.suites.training.script.torch_loader import (
    SETTINGS,
    TorchLoader,
    apply_settings,
    origin_of,
)

_MOST_LOSSES = 10
_losses: list[torch.Tensor] = []


def install() -> None:
    trial, seed = _Trial(link.orders()["tuning"]), link.orders()["seed"]
    seed = (seed + int(os.environ.get("RANK") or 0)) % 2**32
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(seed)
    in_subclasses(DataLoader, {"__iter__": trial.iterate})
    wrap(torch.optim.Optimizer, "__init__", trial.make_optimizer)
    register_optimizer_step_pre_hook(outside_compiler(trial.before_optimizer))
    if link.orders()["tuning"].get("channels_last"):
        wrap(torch.nn.functional, "dropout", _drop_as_before)
    torch.utils.data.get_worker_info = repeats.get_worker_info
    session.after_first_step, session.conclude_trial = trial.after_first_step, trial.conclude


def note_loss(loss: torch.Tensor) -> None:
    if len(_losses) < _MOST_LOSSES and link.orders()["tuning"]:
        _losses.append(loss.detach().float().mean())


def _drop_as_before(plain: Callable[..., Any], input: Any, *given: Any, **named: Any) -> Any:
    """A mask is drawn in the order of memory, so another layout would give other losses."""
    if is_compiling() or input.ndim != 4 or input.is_contiguous() or len(_losses) == _MOST_LOSSES:
        return plain(input, *given, **named)
    return input * plain(input.new_ones(input.shape), *given, **named)


class _Trial:
    def __init__(self, settings: Json) -> None:
        self._settings = settings
        self._own_workers: dict[int, int] = {}  # by the loader's number
        self._optimizers: weakref.WeakSet[Any] = weakref.WeakSet()  # that have not stepped yet
        self._models: list[Any] = []
        self._seen: set[int] = set()  # their modules and parameters
        self._applicable: set[str] = set()
        self._uses_autocast = self._is_treated = False
        self._began = 0.0  # the first forward pass
        self._finder = register_module_forward_pre_hook(outside_compiler(self._before_forward))

    def iterate(self, plain: Callable[..., Any], loader: DataLoader[Any]) -> Any:
        if torch.is_grad_enabled() and not session.watch.is_inside and "dataset" in vars(loader):
            self._own_workers.setdefault(origin_of(loader).number, loader.num_workers)
            apply_settings(loader, **{name: self._settings[name] for name in SETTINGS})
        return plain(loader)

    def make_optimizer(
        self, plain: Callable[..., Any], own: Any, *given: Any, **named: Any
    ) -> None:
        plain(own, *given, **named)
        self._optimizers.add(own)

    def before_optimizer(self, optimizer: Any, *_: object) -> None:
        """Before it makes its state, which takes the layout of the weights."""
        if optimizer in self._optimizers:
            self._optimizers.discard(optimizer)
            self._treat_models()
            if all(not group.get("fused", True) for group in optimizer.param_groups):
                self._apply(FUSED, optimizer=optimizer)

    def after_first_step(self) -> Json:
        self._treat_models()
        return {"plain_step_seconds": self._began and clock.real_seconds() - self._began}

    def _treat_models(self) -> None:
        if self._is_treated:
            return
        self._is_treated = True
        self._finder.remove()
        torch.set_num_threads(self._settings["threads"])
        for model in self._models:
            if any(one.ndim == 4 and one.is_contiguous() for one in model.parameters()):
                self._apply("channels_last", model=model)
            if not self._uses_autocast:
                self._apply(AUTOCAST, model=model)
            if _can_compile(model):
                self._apply(COMPILE, model=model)

    def conclude(self, sources: list[Source]) -> Json:
        gates, workers = dict[str, Json](), int(self._settings["num_workers"])
        loaders = (source.latest.loader for source in sources)
        for loader in (one for one in loaders if isinstance(one, TorchLoader)):
            own = self._own_workers.get(loader.number, workers)
            if own != workers and gates.get("same_samples", {"passed": True})["passed"]:
                gates["same_samples"] = repeats.same_samples(loader.copy, own)
        return {
            "gates": gates,
            "trial": {
                "losses": [loss if math.isfinite(loss) else None for loss in map(float, _losses)],
                "models": [*dict.fromkeys(type(model).__name__ for model in self._models)],
                "remedies": [name for name in REMEDIES if name in self._applicable],
            },
        }

    def _before_forward(self, module: Any, _: object) -> None:
        """A model is an outermost module with weights that are trained."""
        if id(module) in self._seen or not torch.is_grad_enabled():
            return
        self._seen.update(map(id, [*module.modules(), *module.parameters()]))
        if any(one.requires_grad for one in module.parameters()):
            self._began = self._began or clock.real_seconds()
            is_wrapper = isinstance(module, torch.nn.parallel.DistributedDataParallel)
            self._models.append(module.module if is_wrapper else module)
            self._uses_autocast |= torch.is_autocast_enabled() or torch.is_autocast_cpu_enabled()
        groups = (group for one in self._optimizers for group in one.param_groups)
        if (trained := {id(one) for g in groups for one in g["params"]}) and trained <= self._seen:
            self._finder.remove()  # before a compiled model would meet it

    def _apply(self, remedy: str, **names: Any) -> None:
        self._applicable.add(remedy)
        if self._settings.get(remedy):
            device = "cuda" if torch.cuda.is_initialized() else "cpu"  # type: ignore[no-untyped-call]
            try:
                exec("\n".join(lines_of([remedy], device)), {"torch": torch, **names})
            except Exception as error:
                link.stop_script(f"{remedy} cannot be applied: {describe_error(error)}")


def _can_compile(model: Any) -> bool:
    """Keras means another thing by it."""
    is_compiled = (hasattr(one, "_orig_mod") or one._compiled_call_impl for one in model.modules())
    return type(model).compile is torch.nn.Module.compile and not any(is_compiled)
