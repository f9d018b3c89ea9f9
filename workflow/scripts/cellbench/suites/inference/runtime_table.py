"""The runtimes. A new one is a file in runtimes/, a file in envs/, and a line here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Traits:
    module: str  # in runtimes/; its RUNTIME is the class
    environment: str
    imports: Sequence[str]
    reads_onnx: bool = True
    converts: bool = False  # the ONNX file, once
    compiles: bool = False  # for each batch size
    compiles_slowly: bool = False
    precision: str = "f32"
    lossy_by: str = ""  # what it does that changes the answers; it follows the row's name
    processor_flags: Sequence[str] = ()  # on a CPU it needs one of these, as Linux names them
    why_not_on_cuda: str = ""


_TORCH = Traits("torch_eager", "export", ["torch"], reads_onnx=False)
_OPENVINO = Traits(
    "open_vino",
    "openvino",
    ["openvino"],
    converts=True,
    compiles=True,
    why_not_on_cuda="OpenVINO does not run on CUDA",
)


def _in_half(traits: Traits, precision: str, *flags: str) -> Traits:
    words = f"computes in {precision}"
    return replace(traits, precision=precision, lossy_by=words, processor_flags=flags)


RUNTIMES = {
    "onnxruntime": Traits("onnx_runtime", "onnxruntime", ["onnxruntime"]),
    "openvino": _OPENVINO,
    "torch": _TORCH,
    "torch_compile": replace(_TORCH, module="torch_compile", compiles=True, compiles_slowly=True),
    "onnxruntime_int8": Traits(
        "onnx_runtime_int8",
        "onnxruntime",
        ["onnxruntime", "onnx"],
        converts=True,
        lossy_by="is quantised",
        why_not_on_cuda="its int8 operators would fall back to the CPU",
    ),
    "openvino_bf16": _in_half(_OPENVINO, "bf16", "avx512_bf16", "amx_bf16"),
    "torch_bf16": _in_half(_TORCH, "bf16", "avx512_bf16", "amx_bf16", "bf16"),
    "torch_fp16": _in_half(_TORCH, "fp16", "amx_fp16"),
}
