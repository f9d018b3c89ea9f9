"""One launch of a small application, from its spawn to its STARTUP_READY line."""

import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from cellbench.core.spec import Json
from cellbench.suites.models.engines.table import ENGINES
from cellbench.suites.models.external.protocol import check_end, check_told
from cellbench.worker.channel import CellFailed

_READY = "STARTUP_READY "
_CACHE_VARIABLES = (
    "CUDA_CACHE_PATH",
    "JAX_COMPILATION_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
    "TRITON_CACHE_DIR",
    "XDG_CACHE_HOME",
)
# Inherited, they would be in no spec, and could change a number.
_TUNING_PREFIXES = (
    "XLA_",
    "JAX_",
    "TORCH_",
    "PYTORCH_",
    "CUDNN_",
    "CUBLAS_",
    "CUDA_CACHE_",
    "CUDA_MODULE_",
    "OPENNN_",
)


@dataclass(frozen=True)
class Launch:
    startup_ms: float
    before_main_ms: float
    lifetime_ms: float
    told: Json


def command_of(assignment: Json) -> list[str]:
    options = [assignment["device"], assignment["precision"]]
    if assignment["binary"]:
        return [assignment["binary"], *options]
    script = Path(__file__).with_name(str(ENGINES[assignment["backend"]].application))
    return [sys.executable, "-P", str(script), assignment["kind"], *options]


def untuned_variables() -> dict[str, str]:
    return {k: v for k, v in os.environ.items() if not k.startswith(_TUNING_PREFIXES)}


def launch(assignment: Json, cache: Path, **more_variables: str) -> Launch:
    cache.mkdir(exist_ok=True)
    env = (
        untuned_variables()
        | assignment["env"]
        | dict.fromkeys(_CACHE_VARIABLES, str(cache))
        | more_variables
    )
    command, limit_seconds = command_of(assignment), assignment["limit_seconds"]
    spawned_ns = time.monotonic_ns()
    try:
        done = subprocess.run(command, env=env, capture_output=True, timeout=limit_seconds)
    except subprocess.TimeoutExpired:
        raise CellFailed(f"a launch took over {limit_seconds} s") from None
    ended_ns = time.monotonic_ns()
    printed, errors = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    print(printed[:2000], errors, sep="")
    check_end(done.returncode, {}, (printed + errors)[-(2**16) :])
    told = _read_line(printed)
    _check(told, assignment, spawned_ns, ended_ns)
    moments = (told["ready_ns"], told["main_ns"], ended_ns)
    startup_ms, before_main_ms, lifetime_ms = ((ns - spawned_ns) / 1e6 for ns in moments)
    return Launch(startup_ms, before_main_ms, lifetime_ms, told)


def _read_line(printed: str) -> Json:
    lines = [line.removeprefix(_READY) for line in printed.splitlines() if line.startswith(_READY)]
    if len(lines) != 1:
        raise CellFailed(
            f"it printed {len(lines)} lines that start with {_READY}, and must print one"
        )
    try:
        return dict(json.loads(lines[0]))
    except (ValueError, TypeError):
        raise CellFailed(f"no JSON object follows {_READY}in: {lines[0][:200]}") from None


def _check(told: Json, assignment: Json, spawned_ns: int, ended_ns: int) -> None:
    asked = {**assignment["small"], **{key: assignment[key] for key in ("device", "precision")}}
    check_told(told, asked, f"its {_READY}line")
    for key in ("main_ns", "ready_ns", "first"):
        if type(told.get(key)) not in (int, float) or not math.isfinite(told[key]):
            raise CellFailed(
                f"in its {_READY}line, {key} is {told.get(key)!r}, not a finite number"
            )
    if not spawned_ns <= told["main_ns"] <= told["ready_ns"] <= ended_ns:
        raise CellFailed(
            f"its main_ns and ready_ns are not in order within its launch, {spawned_ns} to "
            f"{ended_ns}; it must read CLOCK_MONOTONIC"
        )
