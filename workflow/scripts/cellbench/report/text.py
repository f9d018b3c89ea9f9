"""Results in words, for the terminal."""

import json
from collections import Counter

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.ranking import Ranking, rank
from cellbench.analysis.study import Study
from cellbench.analysis.workers import CLOSE_TO_BEST, advise_workers
from cellbench.core.record import Record
from cellbench.core.spec import Json

_MOST_LINES = 12
_VERDICTS = {True: "passed", False: "failed", None: "not assessed"}


def describe_studies(studies: list[Study]) -> str:
    advice = advise_workers([comparison for study in studies for comparison in study.comparisons])
    lines = [*map(_describe_study, studies)]
    if advice:
        lines.append(f"Fewest workers within {CLOSE_TO_BEST:.0%} of the best:")
        lines += [
            f"  {one.family} {one.implementation} {one.recipe} batch{one.batch}: {one.fewest}"
            f" ({one.throughputs[one.fewest]:,.0f} samples/s"
            f"{', diagnostic' if one.is_diagnostic else ''})"
            for one in advice[:_MOST_LINES]
        ]
        lines += ["  The report has the rest."] if len(advice) > _MOST_LINES else []
    return "\n".join(lines)


def describe_feeding(comparison: Comparison) -> list[str]:
    """For each implementation, on which recipes it would keep the user's model fed."""
    lines = []
    for name, rows in comparison.rankable.groupby("implementation", sort=False):
        parts = [
            f"{verdict} on {', '.join(recipes) if len(recipes) <= 3 else f'{len(recipes)} recipes'}"
            for verdict in ("yes", "borderline", "no")
            if (recipes := list(rows["recipe"][rows["feeds_model"] == verdict]))
        ]
        mark = " (diagnostic)" if (rows["status"] == "diagnostic").any() else ""
        lines.append(f"{name}: {'; '.join(parts)}{mark}")
    return lines


def _describe_study(study: Study) -> str:
    lines = []
    for comparison in study.comparisons:
        lines += _describe(comparison)
        if study.model_rate:
            lines.append(f"  Would it keep a model fed at {study.model_rate:,g} samples/s?")
            lines += [f"    {line}" for line in describe_feeding(comparison)]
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
            + (f"; work not shown to be the same in {place.not_same}" if place.not_same else "")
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
        (f"{name} gate", f"{gate.get('mark') or _VERDICTS[gate['passed']]}: {gate['detail']}")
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
