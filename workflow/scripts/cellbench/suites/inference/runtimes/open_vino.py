"""The runtime `openvino`."""

from functools import partial
from pathlib import Path
from typing import Any

import openvino

from cellbench.suite import CellFailed
from cellbench.suites.inference.examples import Array, Arrays
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, Step


class OpenVino(Runtime):
    def __init__(self, setup: Setup, example: Arrays) -> None:
        super().__init__(setup, example)
        # By itself it would pick bf16 on processors that have it.
        self._config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": "f32",
            "INFERENCE_NUM_THREADS": str(setup.threads),
        }
        core = openvino.Core()
        model = core.read_model(setup.served)
        self._names = [name for name in example if any(name in one.names for one in model.inputs)]
        self._shapes = {name: list(example[name].shape) for name in self._names}
        model.reshape(self._shapes)
        config = {**self._config, "CACHE_DIR": setup.compiled}
        self._compiled = core.compile_model(model, "CPU", config)
        if (kind := self._compiled.get_property("INFERENCE_PRECISION_HINT")) != openvino.Type.f32:
            raise CellFailed(f"OpenVINO chose the precision {kind}, though f32 was asked for")
        if (threads := self._compiled.get_property("INFERENCE_NUM_THREADS")) != setup.threads:
            self.notes.append(f"openvino: it chose {threads} of the {setup.threads} threads")

    def bind(self, inputs: Arrays) -> Step:
        request = self._compiled.create_infer_request()
        for name in self._names:
            request.get_tensor(name).data[...] = inputs[name]
        return partial(request.infer, share_outputs=True)

    def to_host(self, outputs: Any) -> list[Array]:
        return [outputs[port].copy() for port in self._compiled.outputs]

    def usage(self) -> list[str]:
        return [
            "import openvino",
            "core = openvino.Core()",
            f"model = core.read_model({self.setup.served!r})",
            f"model.reshape({self._shapes})",
            f"compiled = core.compile_model(model, 'CPU', {self._config})",
            "outputs = compiled(inputs)  # NumPy arrays by name",
        ]

    @staticmethod
    def convert(exported: str, calibration: list[Arrays], folder: Path) -> tuple[Path, list[str]]:
        model = openvino.Core().read_model(exported)
        openvino.save_model(model, served := folder / "model.xml", compress_to_fp16=False)
        return served, []


RUNTIME = OpenVino
