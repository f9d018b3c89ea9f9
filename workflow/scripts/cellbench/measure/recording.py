"""From what was observed to a cell's record, with the reasons that make it diagnostic."""

from dataclasses import asdict, dataclass, field, fields, replace
from datetime import UTC, datetime
from pathlib import Path

import cellbench
from cellbench.core.capacity import FITS, OUT_OF_MEMORY
from cellbench.core.metrics import METRICS, Missing, Reading, reading_to_json
from cellbench.core.program import THREAD_VARIABLES
from cellbench.core.record import (
    ASIDE_KEY,
    ASIDE_REASON,
    Record,
    describe_failed_gates,
    with_derived_metrics,
)
from cellbench.core.spec import Json
from cellbench.core.speed import APART
from cellbench.identity import machine
from cellbench.identity.trees import Tree
from cellbench.measure.monitor import Metered
from cellbench.measure.row import Observation
from cellbench.meters.clocks import clock_gate
from cellbench.meters.nvml import Gpu
from cellbench.plan.task import Task
from cellbench.worker.channel import CellFailed


@dataclass(frozen=True)
class Circumstances:
    """What is known before the process starts."""

    gates: dict[str, Json]
    trees: list[Tree]
    own_tree: Tree  # cellbench's
    gpus: list[Gpu]

    @property
    def gpu(self) -> Gpu | None:
        return self.gpus[0] if self.gpus else None

    @property
    def objections(self) -> list[str]:
        return [tree.objection for tree in self.trees if tree.objection]


@dataclass(frozen=True)
class Findings:
    """What a suite's `main` returns."""

    metrics: dict[str, float | str]  # a text is why a reading is missing
    samples: Json
    gates: dict[str, Json] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)  # why the cell is diagnostic
    threads: Json = field(default_factory=dict)
    provenance: Json = field(default_factory=dict)
    files_in_spec: list[str] = field(default_factory=list)  # which are no further inputs
    times_a_start: bool = False

    @classmethod
    def of(cls, seen: Observation) -> "Findings":
        given = seen.result.findings
        return cls(**{one.name: given[one.name] for one in fields(cls) if one.name in given})


def record_out_of_memory(task: Task, circumstances: Circumstances, message: str) -> Record:
    return replace(_bare_record(task, circumstances), outcome=OUT_OF_MEMORY, notes=[message])


def record_observation(
    task: Task, circumstances: Circumstances, observation: Observation
) -> Record:
    _check_interpreter(task, interpreter := observation.result.interpreter)
    findings = Findings.of(observation)
    metered, demands = observation.metered, task.demands
    # Where the meters have a metric too, the process's own holds.
    own = {name: Missing(v) if isinstance(v, str) else v for name, v in findings.metrics.items()}
    if undeclared := own.keys() - METRICS.keys():
        raise CellFailed(f"it gave {min(undeclared)}, which its suite does not declare as a metric")
    readings: dict[str, Reading] = own if demands.aside else own | metered.readings | own
    gates = {**circumstances.gates, **findings.gates}
    reasons = circumstances.objections + ([ASIDE_REASON] if demands.aside else [])
    if demands.is_attempt:
        readings |= dict.fromkeys(("throughput", "energy"), Missing("an attempt is not timed"))
    else:
        reasons += _describe_busy(metered, task.busy_limit)
        if circumstances.gpu and (demands.steady_clocks or task.locked_mhz) and not demands.aside:
            gates["clocks"] = clock_gate(metered.clocks, task.locked_mhz)
            if gates["clocks"]["passed"] is None:
                reasons.append(f"GPU clocks not verified: {gates['clocks']['detail']}")
    reasons += describe_failed_gates(gates)
    reasons += [
        f"{name} is missing: {reading.reason}"
        for name in demands.required_metrics
        if isinstance(reading := readings[name], Missing)
    ]
    bare, counts = _bare_record(task, circumstances), findings.provenance.get("counts", "samples")
    record = replace(
        bare,
        reasons=reasons,
        notes=findings.notes,
        metrics={name: reading_to_json(name, one, counts) for name, one in readings.items()},
        samples=findings.samples,
        gates=gates,
        provenance={
            **bare.provenance,
            "interpreter": interpreter,
            "threads": {**bare.provenance["threads"], **findings.threads},
            "load": _load_to_json(metered, task.busy_limit),
            "energy_instrument": metered.energy_instrument,
            **findings.provenance,
        },
    )
    return with_derived_metrics(record)


def _describe_busy(metered: Metered, limit: float) -> list[str]:
    shares: list[tuple[str, Reading]] = [("the cores", metered.load.foreign_share)]
    shares += [("the GPU's time", share) for share in metered.foreign_gpu_shares]
    return [
        f"busy machine: other work took {share:.1%} of {what} during the window (limit {limit:.1%})"
        for what, share in shares
        if not isinstance(share, Missing) and share > limit
    ]


def _load_to_json(metered: Metered, limit: float) -> Json:
    of_gpus = [s.reason if isinstance(s, Missing) else s for s in metered.foreign_gpu_shares]
    return {**asdict(metered.load), "foreign_gpu_shares": of_gpus, "limit": limit}


def _check_interpreter(task: Task, ran: Json) -> None:
    prefix = task.program.conda_prefix or ran["prefix"]
    version = task.subject.spec.get("python", ran["version"])
    if Path(ran["prefix"]).resolve() != Path(prefix).resolve() or ran["version"] != version:
        raise CellFailed(
            f"it ran in Python {ran['version']} of {ran['prefix']}, "
            f"not in Python {version} of {prefix}"
        )


def _bare_record(task: Task, circumstances: Circumstances) -> Record:
    """All that does not come from the process."""
    program = task.program
    optional = {
        "is_attempt": task.demands.is_attempt,
        ASIDE_KEY: task.demands.aside,
        "cores": program.cores,
        "binary": program.binary,
        "build": program.build,
        "locked_clocks_mhz": task.locked_mhz,
    }
    provenance = {
        "command": task.command,
        "directory": str(Path.cwd()),
        "trees": [asdict(tree) for tree in circumstances.trees],
        "cellbench": {"version": cellbench.__version__, **asdict(circumstances.own_tree)},
        "suite": task.suite,
        "session": machine.session(),
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
        "machine": machine.describe_machine(circumstances.gpu),
        "interpreter": {"executable": program.python},
        "threads": dict.fromkeys(THREAD_VARIABLES, program.threads) if program.threads else {},
        "data": task.data,
        "schedule": APART,
        **{key: value for key, value in optional.items() if value},
    }
    return Record(
        cell=task.cell,
        spec=task.spec,
        outcome=FITS,
        reasons=circumstances.objections + describe_failed_gates(circumstances.gates),
        notes=[],
        metrics={},
        samples={},
        gates=circumstances.gates,
        provenance=provenance,
    )
