"""The runtimes. A new one is a file in runtimes/, a file in envs/, and a line here."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Traits:
    module: str  # in runtimes/; its RUNTIME is the class
    environment: str
    imports: Sequence[str]
    reads_onnx: bool = True
    converts: bool = False  # the ONNX file, once
    compiles: bool = False  # for each batch size
    is_lossy: bool = False
    why_not_on_cuda: str = ""


RUNTIMES = {
    "torch": Traits("torch_eager", "export", ["torch"], reads_onnx=False),
    "torch_compile": Traits("torch_compile", "export", ["torch"], reads_onnx=False, compiles=True),
    "onnxruntime": Traits("onnx_runtime", "onnxruntime", ["onnxruntime"]),
    "openvino": Traits(
        "open_vino",
        "openvino",
        ["openvino"],
        converts=True,
        compiles=True,
        why_not_on_cuda="OpenVINO does not run on CUDA",
    ),
    "onnxruntime_int8": Traits(
        "onnx_runtime_int8",
        "onnxruntime",
        ["onnxruntime", "onnx"],
        converts=True,
        is_lossy=True,
        why_not_on_cuda="its int8 operators would fall back to the CPU",
    ),
}
