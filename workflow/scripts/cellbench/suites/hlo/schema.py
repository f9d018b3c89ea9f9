"""The fields of a registry, in both of its spellings."""

import re
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator

from cellbench.config.settings import Name, Settings, ZeroOrMore
from cellbench.suites.hlo.flags import whole_number

# A registry's name for each of cellbench's metrics.
METRIC_NAMES = {
    "WALL_TIME": "wall_time",
    "CPU_TIME": "cpu_time",
    "GPU_DEVICE_TIME": "gpu_device_time",
    "GPU_DEVICE_MEMCPY_TIME": "gpu_device_memcpy_time",
    "PEAK_GPU_MEMORY": "peak_gpu_memory",
    "PEAK_CPU_MEMORY": "peak_host_memory",
    "COMPILE_TIME": "compile_time",
}
WorkflowName = Literal["presubmit", "postsubmit", "scheduled", "manual"]
WORKFLOWS: tuple[str, ...] = get_args(WorkflowName)
OTHER_SPELLINGS = {
    "hardware_targets": "hardware_execution_configs",
    "run_frequencies": "workflow_type",
}
REPEATED = (
    *("benchmarks", "model_source_info", "github_labels", "target_metrics"),
    *("xla_compilation_flags", "runtime_flags", *OTHER_SPELLINGS, *OTHER_SPELLINGS.values()),
)


def check_category(category: str) -> str:
    if not re.fullmatch(r"CPU_X86|CPU_ARM64|GPU(_[A-Z0-9]+){1,8}", category):
        raise ValueError("it should be CPU_X86, CPU_ARM64, or GPU_ and a model, as in GPU_H100")
    return category


UpperCase = BeforeValidator(lambda text: text.strip().upper() if isinstance(text, str) else text)
DeviceCount = Annotated[int, BeforeValidator(lambda text: whole_number(text, 1, 4096))]


class Registry(Settings):
    benchmarks: ZeroOrMore[Any]


class Entry(Settings):
    name: Name
    description: str | None = None
    owner: str | None = None
    input_artifact: Any
    model_source_info: ZeroOrMore[str] = ()
    hardware_execution_configs: ZeroOrMore[Any] = ()
    hardware_targets: ZeroOrMore[Any] = ()
    xla_compilation_flags: ZeroOrMore[str] = ()
    runtime_flags: ZeroOrMore[str] = ()
    update_frequency_policy: (
        Annotated[Literal["WEEKLY", "MONTHLY", "QUARTERLY"], UpperCase] | None
    ) = None
    github_labels: ZeroOrMore[str] = ()
    config_id: str | None = None  # ignored: it follows from the rest


class InputArtifact(Settings):
    input_format: Annotated[
        Literal["HLO_TEXT", "STABLEHLO_MLIR", "SERIALIZED_PJRT_EXECUTABLE"], UpperCase
    ]
    artifact_path: str | None = None
    artifact_gcs_bucket_path: str | None = None


class Target(Settings):
    hardware_category: Annotated[str, UpperCase, AfterValidator(check_category)]
    topology: Any = None
    multi_device: bool | None = None
    target_metrics: ZeroOrMore[str] = ()
    workflow_type: ZeroOrMore[str] = ()
    run_frequencies: ZeroOrMore[str] = ()
    xla_compilation_flags: ZeroOrMore[str] = ()
    runtime_flags: ZeroOrMore[str] = ()


class Topology(Settings):
    num_hosts: DeviceCount = 1
    num_devices_per_host: DeviceCount = 1
    multi_host: bool | None = None
    multi_device: bool | None = None
