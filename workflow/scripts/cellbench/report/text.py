"""Results in words, for the terminal."""

from collections import Counter

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.ranking import Ranking, rank
from cellbench.analysis.summary import distinct_phrases
from cellbench.analysis.workers import CLOSE_TO_BEST, advise_workers
from cellbench.core.spec import Json
from cellbench.report.rows import (
    Table,
    as_rows,
    describe_capacity,
    describe_missing_energy,
    describe_ratio,
    tabulate,
)
from cellbench.report.study_tables import remarks, tabulate_study
from cellbench.report.verdict import describe_check

_MOST_LINES = 12
_TOLD_IN_FULL = tuple(f"the {gate} gate" for gate in ("model", "shape", "quality", "same_work"))


def describe_families(analyses: list[FamilyAnalysis], *, with_pairs: bool = True) -> str:
    advice = advise_workers(
        [comparison for analysis in analyses for comparison in analysis.comparisons]
    )
    lines = [_describe_family(analysis, with_pairs) for analysis in analyses]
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


def _describe_family(analysis: FamilyAnalysis, with_pairs: bool) -> str:
    lines = []
    for comparison in analysis.comparisons:
        if analysis.results.suite == "augment":
            lines += _describe(comparison)
        else:
            lines += _describe_rows(comparison, as_rows(analysis.ratios[comparison.name]))
        if analysis.model_rate:
            lines.append(f"  Would it keep a model fed at {analysis.model_rate:,g} samples/s?")
            lines += [f"    {line}" for line in describe_feeding(comparison)]
    for one in analysis.model_studies:
        lines += [
            one.title,
            *(f"  {line}" for line in [*_align(tabulate_study(one)), *remarks(one)]),
        ]
    lines += [
        f"{analysis.results.name}: {describe_capacity(one)}" for one in analysis.results.capacities
    ]
    lines += map(describe_check, analysis.results.comparisons if with_pairs else ())
    counts = analysis.coverage[["done", "failed", "missing"]].sum()
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    unsupported = (analysis.coverage["state"] == "unsupported").sum()
    pairs = f"; {unsupported} unsupported pair(s), see coverage.csv" if unsupported else ""
    lines.append(f"{analysis.results.name} cells: {tally}{pairs}")
    lines += [
        f"  left out, as damaged: {cell.path}: {why}"
        for cell, why in analysis.results.damaged.items()
    ]
    return "\n".join(lines)


def describe_recipes(ranking: Ranking) -> str:
    if len(ranking.recipes) == 1:
        return f"on {ranking.recipes[0]}, the one recipe that all ran"
    return f"geometric mean over the {len(ranking.recipes)} recipes that all ran"


def describe_certainty(comparison: Comparison, ranking: Ranking) -> str:
    """How sure the order of the first two is."""
    first, second = ranking.places[:2]
    rows = comparison.rankable[comparison.rankable["recipe"].isin(ranking.recipes)]
    rows = rows[rows["implementation"].isin([first.implementation, second.implementation])]
    medians = rows.pivot(index="recipe", columns="implementation", values="throughput_median")
    wins = (medians[first.implementation] > medians[second.implementation]).sum()
    if rows["seeds"].min() < 2:
        noise = "A row has only one seed, so the noise is unknown."
    else:
        least = first.slowest_seeds / second.fastest_seeds
        most = first.fastest_seeds / second.slowest_seeds
        noise = f"From the worst seeds to the best, the ratio is {least:.2f}× to {most:.2f}×."
    return f"{noise} {first.implementation} is ahead on {wins} of {len(medians)} recipe(s)."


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


def _align(table: Table) -> list[str]:
    grid = [table.headings, *table.lines]
    widths = [max(map(len, column)) for column in zip(*grid, strict=True)]
    return [
        "  ".join(
            text.rjust(width) if at in table.numeric else text.ljust(width)
            for at, (text, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in grid
    ]


def _describe_rows(comparison: Comparison, ratios: list[Json]) -> list[str]:
    lines = [
        *_align(tabulate(comparison)),
        *map(describe_ratio, ratios),
        *describe_missing_energy(comparison),
    ]
    failed = distinct_phrases(comparison.cells["reasons"]).split(" | ")
    lines += [reason for reason in failed if reason.startswith(_TOLD_IN_FULL)][:_MOST_LINES]
    if reasons := count_reasons(comparison):
        lines.append(f"Diagnostic: {reasons}.")
    return [comparison.title, *(f"  {line}" for line in lines)]
