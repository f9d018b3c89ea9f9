"""The runtime `torch_compile`."""

import importlib
import os

import torch

from cellbench.suite import CellFailed, Json
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtimes.interface import Setup
from cellbench.suites.inference.runtimes.torch_eager import FOR_THE_PROCESS, Eager


class Compiled(Eager):
    def __init__(self, setup: Setup, batches: Batches) -> None:
        self.import_libraries(setup)
        super().__init__(setup, batches)

    @staticmethod
    def import_libraries(setup: Setup) -> None:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = setup.compiled
        # Or each process would spend 5 s on a header, which is not kept in that cache.
        os.environ["TORCHINDUCTOR_CPP_CACHE_PRECOMPILE_HEADERS"] = "0"
        Eager.import_libraries(setup)
        importlib.import_module("torch._inductor.compile_fx")

    def _optimise(self, batches: Batches) -> None:
        from torch._dynamo.utils import counters  # late: it reads that variable
        from torch._inductor import config

        config.freezing = True  # the weights become constants
        torch._dynamo.config.fail_on_recompile_limit_hit = True  # or it would go on eagerly
        self._options: Json = {
            "dynamic": any(map(batches.layout.varying_axes, batches.layout.inputs)),
            "mode": "reduce-overhead" if self.setup.device == "cuda" else None,
        }
        self._module = torch.compile(self._module, **self._options)
        FOR_THE_PROCESS.enter_context(torch.inference_mode())
        self.bind(batches[0])()
        if not counters["stats"]["unique_graphs"] or torch._dynamo.config.suppress_errors:
            raise CellFailed(
                "torch.compile would run it eagerly; unset TORCH_COMPILE_DISABLE and "
                "TORCHDYNAMO_SUPPRESS_ERRORS, or leave this runtime out"
            )
        if counters["stats"]["unique_graphs"] > 1 or counters["graph_break"]:
            self.notes.append("torch_compile: it has graph breaks, at which it runs eagerly")

    def _optimising_lines(self) -> list[str]:
        options = ", ".join(f"{name}={value!r}" for name, value in self._options.items())
        return [
            "import torch._inductor.config",
            "torch._inductor.config.freezing = True",
            f"model = torch.compile(model, {options})",
        ]


RUNTIME = Compiled
