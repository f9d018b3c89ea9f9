"""The runtimes `openvino` and `openvino_bf16`."""

from functools import partial
from pathlib import Path
from typing import Any

import openvino

from cellbench.suite import CellFailed
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, Step
from cellbench.suites.inference.samples import Array, Arrays


class OpenVino(Runtime):
    def __init__(self, setup: Setup, batches: Batches) -> None:
        super().__init__(setup, batches)
        # By itself it would pick bf16 on processors that have it.
        self._config = {
            "PERFORMANCE_HINT": "LATENCY",
            "INFERENCE_PRECISION_HINT": setup.precision,
            "INFERENCE_NUM_THREADS": str(setup.threads),
        }
        core = openvino.Core()
        model = core.read_model(setup.served)
        self._shapes = {
            name: [
                -1 if at in batches.layout.varying_axes(name) else n for at, n in enumerate(a.shape)
            ]
            for name, a in batches[0].items()
            if any(name in one.names for one in model.inputs)
        }
        model.reshape(self._shapes)
        config = {**self._config, "CACHE_DIR": setup.compiled}
        self._compiled = core.compile_model(model, "CPU", config)
        self._request = self._compiled.create_infer_request()
        kind = self._compiled.get_property("INFERENCE_PRECISION_HINT").get_type_name()
        if kind != setup.precision:
            raise CellFailed(f"OpenVINO chose {kind}, though {setup.precision} was asked for")
        if (threads := self._compiled.get_property("INFERENCE_NUM_THREADS")) != setup.threads:
            self.notes.append(f"openvino: it chose {threads} of the {setup.threads} threads")

    def bind(self, inputs: Arrays) -> Step:
        for name in self._shapes:
            self._request.set_tensor(name, openvino.Tensor(inputs[name].copy()))
        return partial(self._request.infer, share_outputs=True)

    def to_host(self, outputs: Any) -> list[Array]:
        return [outputs[port].copy() for port in self._compiled.outputs]

    def usage(self) -> list[str]:
        return [
            "import openvino",
            "core = openvino.Core()",
            "model = core.read_model(path)",
            f"model.reshape({self._shapes})",
            f"compiled = core.compile_model(model, 'CPU', {self._config})",
            "def predict(inputs):",
            f"    return compiled({{name: inputs[name] for name in {[*self._shapes]}}}).to_tuple()",
        ]

    @staticmethod
    def convert(exported: str, calibration: list[Arrays], folder: Path) -> tuple[Path, list[str]]:
        model = openvino.Core().read_model(exported)
        openvino.save_model(model, served := folder / "model.xml", compress_to_fp16=False)
        return served, []


RUNTIME = OpenVino
