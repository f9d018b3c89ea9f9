"""What the loader asks of a backend.

A library's file has `build_sample`, and `build_batch` if stages can run on the device; or, if the
library is a loader itself, `build_batches`. To take any decoder and format, and to be printed by
`cellbench code`, it has `build_step` and `chain` in place of `build_sample`, with FORM and DECODER.
Stages on the device then go through `chain_on_device`, and those of a batch through `chain_mixing`.
It also declares these constants, which are read without importing it:

    REVISION       raised when a change to the file would change a stored cell's number
    OPERATIONS     operation → builder; this is what the library supports
    UNSUPPORTED    operation → why not, where "it has none" is not the whole story
    NOT_ON_DEVICE  operation → why its GPU variant lacks it
    ONLY_WITH      operation → parameter → the values that the library can honour
    SQUARE_ONLY    the operations that it has only after the last change of size
    SIMILAR        operation → why it cannot match the written meaning
    ANTIALIASES    operation → how it comes nearest to antialiasing, where it cannot match that
    UNUSUAL_RESIZE the operations whose call without antialiasing nobody writes, and a remark
    LIMITS         operation → its own limit for the same_work gate, in levels
    DECODES        patterns of the kinds of file that its decoder reads, if not all
    GPU_DECODES    the same for its GPU variant, if that differs
    ONE_DECODER    true if its decoder is used only where all files are of one kind
    OTHER_DECODER  the name, and then the modules, of the decoder that reads the rest
    CANNOT_READ    patterns of the kinds of file for which it has no decoder at all
    OTHER_CUBIC    how its bicubic differs from torchvision's, without antialiasing
    FORM           what `chain` takes: an image, an array or a tensor
    DECODER        its own, and FALLBACK that for the kinds beyond DECODES, from decoders/table.py
    STEPS_HAVE_P   true if a step holds its probability; else `chain` gets each with its own
    DEVICE_DETAIL  the attribute of its stage that `chain_on_device` gets with each step
    NORMALIZES     true if its `chain` ends with Normalize, in the workers
    EXTENDS        the RGB backend whose constants hold where this file sets none
"""

import importlib
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch

from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile
from cellbench.suites.augment.decoders import forms
from cellbench.suites.augment.decoders.reading import Route, routes_of
from cellbench.suites.augment.libraries import Library
from cellbench.suites.augment.loader_settings import chain_settings

# To a tensor of the context's sample_shape: uint8 from 0 to 255, or floating point from 0 to 1.
SampleFunction = Callable[[ImageFile], torch.Tensor]
BatchFunction = Callable[[torch.Tensor], torch.Tensor]
_CLASSES = 1000


@dataclass(frozen=True)
class Backend:
    """Only names, so that it can be sent to a spawned worker."""

    library: str | None
    on_device: bool
    source: str | None
    function: str | None

    def load(self) -> Any:
        """A library's module, or the user's function in the same form."""
        module = importlib.import_module(f"{__package__}.{self.library or 'user'}")
        return module if self.library else module.UserBackend(self.source, self.function)

    @property
    def takes_decoders(self) -> bool:
        return hasattr(self.load(), "chain")

    def build_sample(self, context: Context) -> SampleFunction:
        """Called in each worker."""
        if self.takes_decoders:
            load = self.build_load(context)
            return lambda file: load(file.path)
        stages, _ = self._split(context)
        function: SampleFunction = self.load().build_sample(stages, context, self.on_device)
        return function

    def build_load(self, context: Context) -> Callable[[forms.Source], torch.Tensor]:
        decode = self.build_decode(context)
        transform = self._chain("chain", self._split(context)[0], replace(context, device="cpu"))
        return lambda source: transform(decode(source))

    def build_decode(self, context: Context) -> forms.Decode:
        """It gives what the library takes."""
        assert self.library
        usual, *others = map(_follow, routes_of(Library(self.library, ()), context))
        return forms.with_fallback(usual, *others) if others else usual

    def build_batch(self, context: Context) -> BatchFunction:
        """The stages that run on the device, on a batch as the workers send it."""
        _, stages = self._split(context)
        return self.load().build_batch(stages, context) if stages else lambda batch: batch

    def build_mixing(self, context: Context) -> BatchFunction:
        """The stages of a whole batch. They mix labels too, so they are given some."""
        if not (stages := context.recipe.batch_stages):
            return lambda batch: batch
        mix, labels = (
            self._chain("chain_mixing", stages, context),
            torch.zeros(context.batch, _CLASSES),
        )
        labels = labels.to(context.device)
        return lambda batch: mix(batch, labels)[0]

    def _chain(self, name: str, stages: Sequence[Stage], context: Context) -> Any:
        module = self.load()
        steps = [module.build_step(stage, context) for stage in stages]
        if not getattr(module, "STEPS_HAVE_P", False):
            steps = [(step, stage.p) for step, stage in zip(steps, stages, strict=True)]
        named = inspect.signature(function := getattr(module, name)).parameters
        settings = chain_settings(context, self.on_device).items()
        return function(steps, **{key: value for key, value in settings if key in named})

    def _split(self, context: Context) -> tuple[Sequence[Stage], Sequence[Stage]]:
        recipe = context.recipe
        return recipe.split_for_device() if self.on_device else (recipe.sample_stages, ())


def _follow(route: Route) -> forms.Decode:
    decode = route.decoder.load()
    decode = partial(decode, least=route.least) if route.least else decode
    if not route.conversion:
        return decode
    convert = getattr(forms, route.conversion)
    return lambda source: convert(decode(source))
