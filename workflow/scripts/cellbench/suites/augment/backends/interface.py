"""What the loader asks of a backend.

A library's file has `build_sample`, and `build_batch` if stages can run on the device; or, if the
library is a loader itself, `build_batches`. It also declares these constants, which are read
without importing it:

    REVISION       raised when a change to the file would change a stored cell's number
    GPU_REVISION   added to it for the GPU variant, when a change reaches that alone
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
    EXTENDS        the RGB backend whose constants hold where this file sets none
"""

import importlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from cellbench.suites.augment.context import Context, Stage
from cellbench.suites.augment.data.manifest import ImageFile

# To a tensor of the context's sample_shape: uint8 from 0 to 255, or floating point from 0 to 1.
SampleFunction = Callable[[ImageFile], torch.Tensor]
BatchFunction = Callable[[torch.Tensor], torch.Tensor]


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

    def build_sample(self, context: Context) -> SampleFunction:
        """Called in each worker."""
        stages, _ = self._split(context)
        function: SampleFunction = self.load().build_sample(stages, context, self.on_device)
        return function

    def build_batch(self, context: Context) -> BatchFunction:
        """The stages that run on the device, on a batch as the workers send it."""
        _, stages = self._split(context)
        return self.load().build_batch(stages, context) if stages else lambda batch: batch

    def _split(self, context: Context) -> tuple[Sequence[Stage], Sequence[Stage]]:
        return context.recipe.split_for_device() if self.on_device else (context.recipe.stages, ())
