"""Reads a benchmark of OpenXLA's current registry, which holds its own baselines."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cellbench.config.settings import Locate, parse_settings
from cellbench.config.yaml_file import KeyPath
from cellbench.core.errors import BadInput, suggest
from cellbench.storage.download import is_address
from cellbench.suites.hlo import bap_schema as fields
from cellbench.suites.hlo.baselines import unit_of
from cellbench.suites.hlo.benchmark import Benchmark
from cellbench.suites.hlo.flags import Flags, add_flag
from cellbench.suites.hlo.limits import STATISTICS, Baseline, Limit
from cellbench.suites.hlo.schema import METRIC_NAMES, WORKFLOWS, check_category

_XLA_ACTION = "hlo_workload_executor"
_FLAG_INPUTS = ("backend_flags", "runtime_flags")
_INPUTS = ("hlo_path", "hardware_category", "xla_ref", "teardown", *_FLAG_INPUTS)
_CHECKOUT = re.compile(r"^(\./)?(user_repo|xla_src)/")
# What OpenXLA reports on each kind of device, and so all that a pattern can mean.
_REPORTED = {
    False: ("CPU_TIME", "WALL_TIME"),
    True: ("GPU_DEVICE_TIME", "GPU_DEVICE_MEMCPY_TIME", "PEAK_GPU_MEMORY"),
}

Placed = tuple[KeyPath, fields.Metric]


def read_targets(
    content: object, keys: KeyPath, locate: Locate, root: Path
) -> Iterator[tuple[KeyPath, Benchmark]]:
    """One for each environment, with its place."""
    entry = parse_settings(fields.Entry, content, keys, locate)
    workload = parse_settings(fields.Workload, entry.workload, (*keys, "workload"), locate)
    shared = _as_map(workload.action_inputs, (*keys, "workload", "action_inputs"), locate)
    for index, written in enumerate(entry.environment_configs):
        own = (*keys, "environment_configs", index)
        environment = parse_settings(fields.Environment, written, own, locate)
        place = (*own, "workload_action_inputs")
        inputs = shared | _as_map(environment.workload_action_inputs, place, locate)
        category = inputs.get("hardware_category", "").strip().upper()
        metrics = _metrics(entry.metrics, keys, locate) | _metrics(environment.metrics, own, locate)
        limits = [one for m in metrics.values() for one in _limits(m, "GPU" in category, locate)]
        tags = tuple(dict.fromkeys([*entry.tags, *environment.tags]))
        workflows = [name for name in WORKFLOWS if name in map(str.lower, tags)] or ["manual"]
        path = inputs.get("hlo_path", "").strip()
        benchmark = Benchmark(
            name=_as_name(entry.name),
            input_format="",
            artifact=path if is_address(path) else str(root / _CHECKOUT.sub("", path)),
            category=category,
            hosts=1,
            devices=1,
            workflow=workflows[0],
            metrics=tuple(dict.fromkeys(one.metric for one in limits if not one.fault)),
            flags=Flags(),
            labels=tags,
            place=locate(own),
            environment=_as_name(environment.id),
            more_workflows=tuple(workflows[1:]),
            limits=tuple(limits),
        )
        yield own, _with_workload(benchmark, workload.action, inputs)


def _with_workload(benchmark: Benchmark, action: str, inputs: dict[str, str]) -> Benchmark:
    """What cannot be carried out costs this target alone."""
    flags = Flags()
    try:
        if PurePosixPath(action.partition("@")[0]).name != _XLA_ACTION:
            raise ValueError(f"its workload is no XLA program, and its action {action} is not run")
        for name in inputs.keys() - _INPUTS:
            raise ValueError(f"its input {name} is unknown. {suggest(name, _INPUTS)}")
        if not inputs.get("hlo_path"):
            raise ValueError("it has no hlo_path")
        try:
            check_category(benchmark.category)
        except ValueError as error:
            raise ValueError(f"its hardware_category is '{benchmark.category}'; {error}") from None
        for text in filter(str.strip, (inputs.get(name, "") for name in _FLAG_INPUTS)):
            add_flag(flags, text)
    except ValueError as error:
        return replace(benchmark, why_not_run=str(error).removesuffix("."))
    replicas, partitions = (int(flags.runner.get(n, 1)) for n in ("num_replicas", "num_partitions"))
    devices, xla_ref = replicas * partitions, inputs.get("xla_ref", "")
    return replace(benchmark, flags=flags, devices=devices, xla_ref=xla_ref)


def _as_name(text: str) -> str:
    """A cell's path holds it."""
    return re.sub(r"[^A-Za-z0-9_.-]|^[.-]|\.(?=\.|$)", "_", text)[:100]


def _as_map(entries: Sequence[object], keys: KeyPath, locate: Locate) -> dict[str, str]:
    read = (parse_settings(fields.MapEntry, e, (*keys, at), locate) for at, e in enumerate(entries))
    return {entry.key: entry.value for entry in read}


def _metrics(written: Sequence[object], keys: KeyPath, locate: Locate) -> dict[str, Placed]:
    found = {}
    for index, content in enumerate(written):
        own = (*keys, "metrics", index)
        metric = parse_settings(fields.Metric, content, own, locate)
        if bool(metric.name) == bool(metric.pattern):
            raise BadInput(f"{locate(own)}: give either a name or a pattern.")
        found[metric.name or metric.pattern] = own, metric
    return found


def _limits(placed: Placed, is_gpu: bool, locate: Locate) -> Iterator[Limit]:
    keys, metric = placed
    try:
        matched = [name for name in _REPORTED[is_gpu] if re.search(metric.pattern, name)]
    except re.error as error:
        place = locate((*keys, "pattern"))
        raise BadInput(f"{place}: it is no regular expression ({error}). Mend it.") from None
    for name in [metric.name] if metric.name else matched or [metric.pattern]:
        fault = ""
        if name not in METRIC_NAMES:
            fault = f"no such metric is measured. {suggest(name, METRIC_NAMES)}"
        elif metric.unit.strip().lower() not in ("", unit_of(name).lower()):
            fault = f"its unit is {metric.unit}, and it is measured in {unit_of(name)}"
        for index, content in enumerate(metric.stats):
            yield replace(_limit(name, content, (*keys, "stats", index), locate), fault=fault)


def _limit(metric: str, content: object, keys: KeyPath, locate: Locate) -> Limit:
    stat = parse_settings(fields.Stat, content, keys, locate)
    if stat.stat not in STATISTICS:
        raise BadInput(f"{locate((*keys, 'stat'))}: choose from {', '.join(STATISTICS)}.")
    if stat.comparison is None:
        return Limit(metric, stat.stat, keys=keys)
    own = (*keys, "comparison")
    comparison = parse_settings(fields.Comparison, stat.comparison, own, locate)
    value, threshold = (
        parse_settings(fields.Double, getattr(comparison, key), (*own, key), locate).value
        for key in ("baseline", "threshold")
    )
    baseline = Baseline(value, threshold)
    return Limit(metric, stat.stat, baseline, comparison.improvement_direction, keys)
