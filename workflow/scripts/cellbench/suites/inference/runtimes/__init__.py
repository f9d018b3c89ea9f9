"""One file for each runtime. They run in a measuring process."""

import os
import sys

# Both would otherwise report each start to their makers, from a thread beside the timed one.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
# Each of these would turn fp32 into less, whatever a runtime is told.
os.environ.update(NVIDIA_TF32_OVERRIDE="0", TORCH_ALLOW_TF32_CUBLAS_OVERRIDE="0")
os.environ.update(ONEDNN_DEFAULT_FPMATH_MODE="strict", DNNL_DEFAULT_FPMATH_MODE="strict")
