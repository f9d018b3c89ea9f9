"""The runtime `onnxruntime`."""

from typing import Any

import onnxruntime

from cellbench.suite import CellFailed
from cellbench.suites.inference.batches import Batches
from cellbench.suites.inference.runtimes.interface import Runtime, Setup, Step
from cellbench.suites.inference.samples import Array, Arrays

_PROVIDERS: dict[str, tuple[str, dict[str, str]]] = {
    "cpu": ("CPUExecutionProvider", {}),
    "cuda": ("CUDAExecutionProvider", {"use_tf32": "0"}),  # which it would pick by itself
}


class OnnxRuntime(Runtime):
    def __init__(self, setup: Setup, batches: Batches) -> None:
        super().__init__(setup, batches)
        self._provider = provider = _PROVIDERS[setup.device]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = setup.threads
        if setup.device == "cuda":
            options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
            onnxruntime.preload_dlls()
        self._session = onnxruntime.InferenceSession(setup.served, options, providers=[provider])
        self._session.disable_fallback()
        if self._session.get_providers()[0] != provider[0]:
            raise CellFailed(
                "ONNX Runtime would fall back to the CPU; install onnxruntime-gpu in place of "
                "onnxruntime, or set device: cpu"
            )
        if setup.device == "cuda" and (kinds := operators_off(self._session, provider[0])):
            self.notes.append(f"onnxruntime: these run on the CPU: {', '.join(kinds)}")

    def bind(self, inputs: Arrays) -> Step:
        session, device = self._session, self.setup.device
        binding = session.io_binding()
        held = {n: onnxruntime.OrtValue.ortvalue_from_numpy(a, device) for n, a in inputs.items()}
        for taken in session.get_inputs():  # an export drops those that the model ignores
            binding.bind_ortvalue_input(taken.name, held[taken.name])
        for output in session.get_outputs():
            binding.bind_output(output.name, device)

        def step() -> Any:
            session.run_with_iobinding(binding)
            return binding, held

        return step

    def to_host(self, outputs: Any) -> list[Array]:
        return [array.copy() for array in outputs[0].copy_outputs_to_cpu()]

    def usage(self) -> list[str]:
        names = [taken.name for taken in self._session.get_inputs()]
        return [
            "import onnxruntime",
            "options = onnxruntime.SessionOptions()",
            f"options.intra_op_num_threads = {self.setup.threads}",
            *["onnxruntime.preload_dlls()"] * (self.setup.device == "cuda"),
            f"session = onnxruntime.InferenceSession(path, options, providers=[{self._provider}])",
            "def predict(inputs):",
            f"    return session.run(None, {{name: inputs[name] for name in {names}}})",
        ]


def unoptimised_session(file: str) -> Any:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(file, options, providers=[_PROVIDERS["cpu"]])


def operators_off(session: Any, provider: str) -> list[str]:
    parts = session.get_provider_graph_assignment_info()
    return sorted({n.op_type for one in parts if one.ep_name != provider for n in one.get_nodes()})


RUNTIME = OnnxRuntime
