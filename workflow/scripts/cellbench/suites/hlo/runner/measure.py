"""The measuring process of an XLA program."""

import math
import statistics
from pathlib import Path

import jax
import numpy as np

from cellbench.core.spec import Json
from cellbench.suites.hlo import artifact
from cellbench.suites.hlo.runner import compiler, profile
from cellbench.suites.hlo.runner.execution import Execution
from cellbench.suites.jax_start import start_jax
from cellbench.worker.channel import CellFailed, Reporter
from cellbench.worker.step_times import StepPlan, time_steps

_WARMUP_RUNS = 2
_PROFILED_RUNS = 3
_SUMMED_OUTPUTS = 4


def main(assignment: Json, reporter: Reporter) -> Json:
    try:
        return _measure(assignment, reporter)
    except jax.errors.JaxRuntimeError as error:
        print(error)
        raise CellFailed(f"{assignment['file']}: {compiler.explain(error)}") from None
    except artifact.BadArtifact as error:
        raise CellFailed(f"{assignment['file']}: {error}") from None


def _measure(assignment: Json, reporter: Reporter) -> Json:
    text = artifact.read_artifact(Path(assignment["file"]))
    if artifact.hash_artifact(text) != assignment["sha256"]:
        raise artifact.BadArtifact("it changed during the run; run again")
    devices, device = assignment["devices"], assignment["device"]
    replicas, partitions = artifact.fit_topology(artifact.device_use(text), devices, assignment)
    jax.config.update("jax_enable_x64", True)  # or 64-bit arguments would shrink
    jax.config.update("jax_num_cpu_devices", devices)

    reporter.imports_done()
    start_jax(device, " ".join([*assignment["xla_flags"], assignment["declared_xla_flags"]]))
    loop_count = assignment.get("while_execution_count")
    program = compiler.to_stablehlo(text, assignment["format"], loop_count)
    compiled = compiler.compile_program(program, replicas, partitions)
    mode = assignment.get("hlo_argument_mode", "use_random_inputs")
    execution = Execution(compiled, mode, [assignment["seed"], assignment.get("random_seed", 0)])
    plan = StepPlan(_WARMUP_RUNS, assignment["num_repeats"], seconds=assignment["shortest_seconds"])
    times = time_steps(execution.run, plan, reporter, execution.make_ready)
    samples: Json = {**times.samples(), "output_sums": _output_sums(execution)}
    samples["donated_arguments"] = execution.donated()
    on_gpu: profile.Readings = dict.fromkeys(profile.GPU_METRICS, "the device is the CPU")
    if device == "cuda":  # after the window, so that the profiler inflates nothing
        samples["profiles"] = _profile_runs(execution)
        on_gpu = {name: _median([one[name] for one in samples["profiles"]]) for name in on_gpu}
    compile_ms = (
        "both sides compile at once" if reporter.takes_turns else compiled.compile_seconds * 1e3
    )
    return {
        "metrics": {**times.metrics(), "compile_time": compile_ms, **on_gpu},
        "samples": samples,
        "notes": artifact.caveats(text),
        "provenance": {
            "artifact": assignment["file"],
            "replicas": replicas,
            "partitions": partitions,
        },
    }


def _profile_runs(execution: Execution) -> list[profile.Readings]:
    profiles = []
    for _ in range(_PROFILED_RUNS):
        execution.make_ready()
        profiles.append(profile.profile_run(execution.run))
    return profiles


def _median(readings: list[float | str]) -> float | str:
    reasons = [reading for reading in readings if isinstance(reading, str)]
    return reasons[0] if reasons else statistics.median(map(float, readings))


def _output_sums(execution: Execution) -> list[list[float | None]]:
    """Of the first outputs on each device: evidence of what was computed."""
    sums = (
        [float(np.asarray(array).real.astype(np.float64).sum()) for array in arrays]
        for arrays in execution.outputs[:_SUMMED_OUTPUTS]
    )
    return [[total if math.isfinite(total) else None for total in own] for own in sums]
