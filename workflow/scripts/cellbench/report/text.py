"""Results in words, for the terminal."""

import json
from collections import Counter

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.ranking import Ranking, rank
from cellbench.analysis.study import Study
from cellbench.core.record import Record
from cellbench.core.spec import Json

_VERDICTS = {True: "passed", False: "failed", None: "not assessed"}


def describe_study(study: Study) -> str:
    lines = [line for comparison in study.comparisons for line in _describe(comparison)]
    counts = study.coverage[["done", "failed", "missing"]].sum()
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    unsupported = (study.coverage["state"] == "unsupported").sum()
    pairs = f"; {unsupported} unsupported pair(s), see coverage.csv" if unsupported else ""
    lines.append(f"{study.results.name} cells: {tally}{pairs}")
    lines += [
        f"  left out, as damaged: {cell.path}: {why}" for cell, why in study.results.damaged.items()
    ]
    return "\n".join(lines)


def describe_recipes(ranking: Ranking) -> str:
    if len(ranking.recipes) == 1:
        return f"on {ranking.recipes[0]}, the one recipe that all ran"
    return f"geometric mean over the {len(ranking.recipes)} recipes that all ran"


def count_reasons(comparison: Comparison) -> str:
    """Why cells are diagnostic, by kind: the text up to each reason's colon."""
    kinds = Counter(
        reason.partition(": ")[0]
        for reasons in comparison.cells["reasons"]
        for reason in filter(None, reasons.split(" | "))
    )
    return ", ".join(f"{kind} ({n} of {len(comparison.cells)} cells)" for kind, n in kinds.items())


def _describe(comparison: Comparison) -> list[str]:
    ranking = rank(comparison.rankable)
    lines = [comparison.title]
    if ranking.places:
        lines.append(f"  samples/s, {describe_recipes(ranking)} (slowest–fastest seeds):")
    else:
        lines.append("  No ranking: no recipe has a usable row from every implementation.")
    width = max((len(place.implementation) for place in ranking.places), default=0)
    for number, place in enumerate(ranking.places, 1):
        lines.append(
            f"  {number:>2}. {place.implementation:<{width}} {place.throughput:>8,.0f}"
            f"  {place.throughput / ranking.places[0].throughput:.2f}×"
            f"  ({place.slowest_seeds:,.0f}–{place.fastest_seeds:,.0f})"
            f"  {'diagnostic' if place.is_diagnostic else 'valid'}"
        )
    if ranking.is_close:
        lines.append("  The seeds of the first two overlap, so their order may be noise.")
    if unranked := len(comparison.summary) - len(comparison.rankable):
        lines.append(f"  Not ranked: {unranked} row(s) that failed a gate or are of earlier code.")
    if reasons := count_reasons(comparison):
        lines.append(f"  Diagnostic: {reasons}.")
    return lines


def describe_record(record: Record) -> str:
    spec, provenance = record.spec, record.provenance
    facts = [("status", record.status), *(("reason", reason) for reason in record.reasons)]
    for name, metric in record.metrics.items():
        is_missing = metric["value"] is None
        value = f"missing: {metric['missing']}" if is_missing else f"{metric['value']:,.1f}"
        facts.append((name, value if is_missing else f"{value} {metric['unit']}"))
    facts += [
        (f"{name} gate", f"{_VERDICTS[gate['passed']]}: {gate['detail']}")
        for name, gate in record.gates.items()
    ]
    facts += [
        ("device", spec.work["device"]),
        ("hardware", describe_values(spec.hardware)),
        ("recipe", describe_stages(spec.work["recipe"])),
        ("settings", describe_values(spec.work["settings"])),
        ("data", f"{provenance.get('data', '')} (digest {spec.work['data'][:12]})"),
        ("libraries", describe_values(spec.subject["libraries"])),
        ("interpreter", describe_values(provenance["interpreter"])),
        *(("tree", _describe_tree(**tree)) for tree in provenance["trees"]),
        *(("note", note) for note in record.notes),
        ("measured", f"{provenance['time']}, session {provenance['session']}"),
        ("command", provenance["command"]),
    ]
    width = max(len(name) for name, _ in facts)
    return "\n".join([str(record.cell), *(f"  {name:<{width}}  {text}" for name, text in facts)])


def describe_values(values: dict[str, object]) -> str:
    return ", ".join(
        f"{key} {value if isinstance(value, str) else json.dumps(value)}"
        for key, value in values.items()
        if value is not None
    )


def describe_stages(stages: list[Json]) -> str:
    def describe(name: str, params: dict[str, object], p: float) -> str:
        arguments = describe_values({**params, "p": None if p == 1 else p})
        return f"{name}({arguments})" if arguments else name

    return " → ".join(describe(**stage) for stage in stages)


def _describe_tree(path: str, commit: str | None, state: str, detail: str) -> str:
    if state == "none":
        return f"{path} is in no repository"
    return f"{path} at {commit or 'no commit'}, {state}"
