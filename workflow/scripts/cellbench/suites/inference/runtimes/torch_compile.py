"""The runtime `torch_compile`."""

import os

import torch

from cellbench.suite import CellFailed
from cellbench.suites.inference.examples import Arrays
from cellbench.suites.inference.runtimes.torch_eager import FOR_THE_PROCESS, Eager


class Compiled(Eager):
    def _optimise(self, example: Arrays) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = self.setup.compiled
        from torch._dynamo.utils import counters  # late: it reads that variable
        from torch._inductor import config

        config.freezing = True  # the weights become constants
        self._module = torch.compile(self._module, dynamic=False, mode=self._compile_mode)
        FOR_THE_PROCESS.enter_context(torch.inference_mode())
        self.bind(example)()
        if not counters["stats"]["unique_graphs"] or torch._dynamo.config.suppress_errors:
            raise CellFailed(
                "torch.compile would run it eagerly; unset TORCH_COMPILE_DISABLE and "
                "TORCHDYNAMO_SUPPRESS_ERRORS, or leave this runtime out"
            )
        if counters["stats"]["unique_graphs"] > 1 or counters["graph_break"]:
            self.notes.append("torch_compile: it has graph breaks, at which it runs eagerly")

    @property
    def _compile_mode(self) -> str | None:
        return "reduce-overhead" if self.setup.device == "cuda" else None

    def _optimising_lines(self) -> list[str]:
        return [
            "import torch._inductor.config",
            "torch._inductor.config.freezing = True",
            f"model = torch.compile(model, dynamic=False, mode={self._compile_mode!r})",
        ]


RUNTIME = Compiled
