"""The rows. A new engine is a file in engines/, a file in envs/, and its lines here."""

from collections.abc import Sequence
from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Traits:
    engine: str  # in a list of rows, this name means its usual ones
    module: str  # in engines/
    environment: str
    imports: Sequence[str]
    usage: str  # how a deployer loads `path`
    precision: str = ""  # as the engine names it
    lossy_by: str = ""
    is_usual: bool = True
    cache_bytes: int = 4  # of one number in its cache
    processor_flags: Sequence[str] = ()
    why_not_on_cuda: str = ""


QUANTISED = "is quantised"
TRANSFORMERS = Traits(
    "transformers",
    "transformers_engine",
    "transformers",
    ["torch", "transformers"],
    "import transformers\n"
    "model = transformers.AutoModelForCausalLM.from_pretrained({path!r}, dtype={dtype!r})",
    "fp32",
)
LLAMA_CPP = Traits(
    "llama_cpp",
    "llama_engine",
    "llama-cpp",
    ["llama_cpp"],
    "llama-server --model {quoted} --threads {threads} --parallel {batch}",
    cache_bytes=2,
)
ORT_GENAI = Traits(
    "ort_genai",
    "ort_engine",
    "ort-genai",
    ["onnxruntime_genai", "onnxruntime"],
    "import onnxruntime_genai\nmodel = onnxruntime_genai.Model({path!r})",
    "fp32",
    why_not_on_cuda="cellbench builds its models for the CPU",
)
GGUF_FILE = "gguf"  # the backend of a file that the user brings

_ROWS = [
    replace(LLAMA_CPP, precision="f16"),
    *(replace(LLAMA_CPP, precision=one, lossy_by=QUANTISED) for one in ("q8_0", "q4_k_m")),
    *(
        replace(LLAMA_CPP, precision=one, lossy_by=QUANTISED, is_usual=False)
        for one in ("q6_k", "q5_k_m", "q4_0")
    ),
    ORT_GENAI,
    *(replace(ORT_GENAI, precision=one, lossy_by=QUANTISED) for one in ("int8", "int4")),
    TRANSFORMERS,
    replace(
        TRANSFORMERS,
        precision="bf16",
        lossy_by="computes in bf16",
        cache_bytes=2,
        processor_flags=("avx512_bf16", "amx_bf16", "bf16"),
    ),
]
ROWS = {f"{one.engine}_{one.precision}": one for one in _ROWS} | {GGUF_FILE: LLAMA_CPP}
ENGINES = {
    engine: [name for name, one in ROWS.items() if name.startswith(engine) and one.is_usual]
    for engine in dict.fromkeys(one.engine for one in _ROWS)
}
