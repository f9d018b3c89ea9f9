"""The runtime `torch`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from cellbench.suite import CellFailed
from cellbench.suites.inference.examples import Array, Arrays
from cellbench.suites.inference.loading import load_model, loading_lines, tensors_in
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, Step

FOR_THE_PROCESS = ExitStack()  # so that no step pays for entering a mode


class Eager(Runtime):
    def __init__(self, setup: Setup, example: Arrays) -> None:
        super().__init__(setup, example)
        if setup.device == "cuda" and not torch.cuda.is_available():
            raise CellFailed(
                f"torch {torch.__version__} cannot use the GPU; install a build for this "
                "machine's driver, or set device: cpu"
            )
        torch.set_num_threads(setup.threads)
        torch.backends.cudnn.allow_tf32 = False  # which it would pick by itself
        torch.backends.cudnn.benchmark = True
        self._model = load_model(setup.model, setup.batch, setup.captured)
        self._module: Callable[..., Any] = self._model.module.to(setup.device)
        self._layout = torch.contiguous_format
        self._optimise(example)

    def _optimise(self, example: Arrays) -> None:
        """Channels last, for a model that takes images and does not `view` them."""
        FOR_THE_PROCESS.enter_context(torch.inference_mode())
        if any(array.ndim == 4 for array in example.values()):
            try:
                self._lay_out(torch.channels_last)
                self.bind(example)()
            except RuntimeError:
                self._lay_out(torch.contiguous_format)
                self.notes.append("torch: the model fails with channels last, so it runs without")

    def _lay_out(self, layout: torch.memory_format) -> None:
        self._layout = layout
        for weight in self._model.module.parameters():
            if weight.ndim == 4:
                weight.data = weight.data.contiguous(memory_format=layout)

    def bind(self, inputs: Arrays) -> Step:
        tensors = [torch.tensor(array, device=self.setup.device) for array in inputs.values()]
        tensors = [t.contiguous(memory_format=self._layout) if t.ndim == 4 else t for t in tensors]
        arguments, keywords = self._model.arguments(tensors)
        call = partial(self._module, *arguments, **keywords)

        def call_and_wait() -> Any:
            outputs = call()
            torch.cuda.synchronize()
            return outputs

        return call_and_wait if self.setup.device == "cuda" else call

    def to_host(self, outputs: Any) -> list[Array]:
        return [tensor.cpu().numpy().copy() for tensor in tensors_in(outputs)]

    def usage(self) -> list[str]:
        layout = ", memory_format=torch.channels_last" * (self._layout == torch.channels_last)
        return [
            "import torch",
            *loading_lines(self.setup.model, self.setup.batch),
            f"model = model.eval().to({self.setup.device!r}{layout})",
            *self._optimising_lines(),
            "with torch.inference_mode():",
            f"    outputs = model({'**' if self._model.takes_keywords else '*'}inputs)",
        ]

    def _optimising_lines(self) -> list[str]:
        return []


RUNTIME = Eager
