"""The runtimes `torch`, `torch_bf16` and `torch_fp16`."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import torch

from cellbench.suite import CellFailed
from cellbench.suites.inference import loading
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, Step
from cellbench.suites.inference.samples import Array, Arrays

FOR_THE_PROCESS = ExitStack()  # so that no step pays for entering a mode
_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
_CAST_LAYERS = ("Linear", "Conv1d", "Conv2d", "Conv3d")  # or autocast would cast them in each step


class Eager(Runtime):
    def __init__(self, setup: Setup, batches: Batches) -> None:
        super().__init__(setup, batches)
        if setup.device == "cuda" and not torch.cuda.is_available():
            raise CellFailed(
                f"torch {torch.__version__} cannot use the GPU; install a build for this "
                "machine's driver, or set device: cpu"
            )
        torch.set_num_threads(setup.threads)
        torch.backends.cudnn.benchmark = True
        self._model = loading.load_model(setup.model, setup.batch, setup.captured)
        self._module: Callable[..., Any] = self._model.module.to(setup.device)
        self._layout, self._type = torch.contiguous_format, _TYPES.get(setup.precision)
        if self._type:
            for layer in self._model.module.modules():
                if type(layer).__name__ in _CAST_LAYERS:
                    layer.to(self._type)
            FOR_THE_PROCESS.enter_context(torch.autocast(setup.device, self._type))
        self._optimise(batches)

    @staticmethod
    def import_libraries(setup: Setup) -> None:
        loading.import_libraries(setup.model)

    def _optimise(self, batches: Batches) -> None:
        """Channels last, for a model that takes images and does not `view` them."""
        FOR_THE_PROCESS.enter_context(torch.inference_mode())
        if any(array.ndim == 4 for array in batches[0].values()):
            try:
                self._lay_out(torch.channels_last)
                self.bind(batches[0])()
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

        if self.setup.device != "cuda":
            return call
        torch.cuda.synchronize()  # or the step would wait for the change of layout
        return call_and_wait

    def to_host(self, outputs: Any) -> list[Array]:
        tensors = (tensor.cpu() for _, tensor in loading.tensors_in(outputs))
        return [(t.float() if t.dtype == self._type else t).numpy().copy() for t in tensors]

    def paths(self) -> dict[str, str]:
        return loading.paths_of(self.setup.model, self.setup.captured)

    def usage(self) -> list[str]:
        device, is_last = self.setup.device, self._layout == torch.channels_last
        lines = [
            "import torch",
            "from torch.utils._pytree import tree_map_only",
            f"torch.set_num_threads({self.setup.threads})",
            *loading.loading_lines(self.setup.model, self.setup.batch, self._model),
            f"model = model.eval().to({device!r})",
        ]
        if device == "cuda":
            lines += ["torch.backends.cudnn.benchmark = True"]
            lines += ["torch.backends.cudnn.allow_tf32 = False"]
        if is_last:
            lines += [
                "def laid_out(x):",
                "    return x.contiguous(memory_format=torch.channels_last) if x.ndim == 4 else x",
                "for weight in model.parameters():",
                "    weight.data = laid_out(weight.data)",
            ]
        if self._type:
            lines += [
                "for layer in model.modules():",
                f"    if type(layer).__name__ in {_CAST_LAYERS}:",
                f"        layer.to({self._type})",
            ]
        tensor = f"torch.as_tensor(inputs[name], device={device!r})"
        tensor = f"laid_out({tensor})" if is_last else tensor
        autocast = f", torch.autocast({device!r}, {self._type})" * bool(self._type)
        return [
            *lines,
            *self._optimising_lines(),
            "def predict(inputs):",
            f"    given = ({tensor} for name in {[*self._model.tensors]})",
            "    own = tree_map_only(torch.Tensor, lambda _: next(given), form)",
            f"    with torch.inference_mode(){autocast}:",
            f"        return model({'**' if self._model.takes_keywords else '*'}own)",
        ]

    def _optimising_lines(self) -> list[str]:
        return []


RUNTIME = Eager
