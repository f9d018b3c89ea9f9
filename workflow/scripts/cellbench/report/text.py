"""Results in words, for the terminal."""

from cellbench.analysis.family import FamilyAnalysis
from cellbench.plan.short_way import is_short_way
from cellbench.report.part import by_suite, report_of
from cellbench.report.rows import describe_capacity
from cellbench.report.verdict import describe_check


def describe_families(analyses: list[FamilyAnalysis], *, with_pairs: bool = True) -> str:
    overviews = [line for report, own in by_suite(analyses) for line in report.overview(own)]
    families = filter(None, (_describe_family(one, with_pairs) for one in analyses))
    return "\n".join([*families, *overviews])


def _describe_family(analysis: FamilyAnalysis, with_pairs: bool) -> str:
    report = report_of(analysis.results.name)
    lines = report.describe(analysis) if report.is_shown_alone(analysis) else []
    lines += [
        f"{analysis.results.name}: {describe_capacity(one)}" for one in analysis.results.capacities
    ]
    lines += map(describe_check, analysis.results.comparisons if with_pairs else ())
    counts = analysis.coverage[["done", "failed", "missing"]].sum()
    tally = ", ".join(f"{count} {state}" for state, count in counts.items())
    unsupported = (analysis.coverage["state"] == "unsupported").sum()
    rest = f"; {unsupported} unsupported row(s), see coverage.csv" if unsupported else ""
    # A short command's folder also holds the cells of its earlier runs.
    if (report.is_shown_alone(analysis) and not is_short_way()) or counts[
        ["failed", "missing"]
    ].any():
        lines.append(f"{analysis.results.name} cells: {tally}{rest}")
    lines += [
        f"  left out, as damaged: {cell.path}: {why}"
        for cell, why in analysis.results.damaged.items()
    ]
    return "\n".join(lines)
