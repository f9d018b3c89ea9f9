"""One file for each runtime. They run in a measuring process."""

import os
import sys

# Both would otherwise report each start to their makers, from a thread beside the timed one.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
