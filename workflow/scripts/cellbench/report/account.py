"""The account of single cells, and the checklist that ends one of model cells."""

import json
from pathlib import Path

from cellbench.analysis.results import Standing
from cellbench.core.metrics import describe_quantity
from cellbench.core.record import Record
from cellbench.core.spec import Json
from cellbench.core.speed import schedule_of
from cellbench.core.verdict import GATE_OUTCOMES


def describe_record(record: Record, path: Path, standing: Standing | None = None) -> str:
    spec, provenance = record.spec, record.provenance
    standing = standing or Standing(record.gates, record.reasons, is_current=True)
    facts = [("status", "diagnostic" if standing.reasons else "valid")]
    facts += [("reason", reason) for reason in standing.reasons]
    facts.append(("caveat", record.caveat and f"it {record.caveat}"))
    facts += [] if standing.is_current else [("earlier", "its code or recipe has since changed")]
    facts += [("outcome", record.outcome)] if record.is_attempt else []
    facts += [(name, _describe_reading(metric)) for name, metric in record.metrics.items()]
    facts += [
        (f"{name} gate", f"{gate.get('mark') or GATE_OUTCOMES[gate['passed']]}: {gate['detail']}")
        for name, gate in standing.gates.items()
    ]
    for side, own in record.sides.items():
        facts += [(f"{side} {name}", _describe_reading(m)) for name, m in own["metrics"].items()]
        facts.append((side, own.get("cannot_run", "")))
    facts += [(f"{name} ratio", f"{ratio:.4f}") for name, ratio in record.ratios.items()]
    binary = spec.subject.get("binary")
    facts += [
        *(("unverified", claim) for claim in provenance.get("unverified", ())),
        ("schedule", "" if record.sides else describe_values(schedule_of(record))),
        ("device", spec.work["device"]),
        ("hardware", describe_values(spec.hardware)),
        ("recipe", describe_recipe(spec.work["recipe"])),
        ("settings", describe_values(spec.work["settings"])),
        ("data", f"{provenance.get('data', '')} (digest {spec.work['data'][:12]})"),
        ("libraries", describe_values(spec.subject["libraries"])),
        ("artifact", describe_values(spec.subject.get("artifact", {}))),
        ("binary", f"{provenance['binary']} (sha256 {binary[:12]})" if binary else ""),
        ("build", describe_values(provenance.get("build", {}))),
        ("interpreter", "" if binary else describe_values(provenance["interpreter"])),
        *(("tree", _describe_tree(**tree)) for tree in provenance["trees"]),
        *(("note", note) for note in record.notes),
        ("measured", f"{provenance['time']}, session {provenance['session']}"),
        ("driver", provenance.get("driver_command", "")),
        ("command", provenance["command"]),
        ("path", str(path)),
    ]
    width = max(len(name) for name, _ in facts)
    lines = (f"  {name:<{width}}  {text}" for name, text in facts if text)
    return "\n".join([str(record.cell), *lines])


def describe_schedules(records: list[Record]) -> str:
    in_turns = [own for own in map(schedule_of, records) if own["method"] == "turns"]
    parts = [f"{len(records) - len(in_turns)} ran alone, in an unbroken window"]
    if in_turns:
        ends = (
            f"{end(own.get('turn_seconds', 0) for own in in_turns) * 1e3:.0f}" for end in (min, max)
        )
        turns = f"{len(in_turns)} took turns of {' to '.join(dict.fromkeys(ends))} ms"
        parts = [f"{turns} with the other rows of their recipe and seed", *parts]
    return f"Of the measurements, {', and '.join(p for p in parts if not p.startswith('0 '))}."


def describe_values(values: dict[str, object]) -> str:
    return ", ".join(
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if value not in (None, "")
    )


def describe_recipe(recipe: list[Json] | Json) -> str:
    def describe(name: str, params: dict[str, object], p: float) -> str:
        arguments = describe_values({**params, "p": None if p == 1 else p})
        return f"{name}({arguments})" if arguments else name

    if isinstance(recipe, dict):
        return describe_values(recipe)
    return " → ".join(describe(**stage) for stage in recipe)


def _describe_reading(metric: Json) -> str:
    if metric["value"] is None:
        return f"missing: {metric['missing']}"
    value, unit = metric["value"], metric["unit"]
    return f"{value:,.1f} {unit}" if value >= 10 else describe_quantity(value, unit)


def _describe_tree(path: str, commit: str | None, state: str, detail: str) -> str:
    if state == "none":
        return f"{path} is in no repository"
    return f"{path} at {commit or 'no commit'}, {state}"
