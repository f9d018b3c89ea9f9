"""For a paper: the chosen rows as PDF, and a paragraph on the method from their records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import matplotlib

from cellbench.analysis.comparison import Comparison, describe_hardware
from cellbench.analysis.family import FamilyAnalysis
from cellbench.config.paper import PaperSettings
from cellbench.config.settings import match_name
from cellbench.core.cell import Cell, base_name
from cellbench.core.record import Record
from cellbench.core.verdict import GATE_OUTCOMES
from cellbench.plan.suites import suite_of
from cellbench.report.account import describe_schedules, describe_values
from cellbench.report.drawing import STYLE, Styles, render
from cellbench.report.part import report_of
from cellbench.report.plots import draw_plots
from cellbench.report.rows import count_reasons
from cellbench.storage.atomic import replace_file

_MOST_NAMES = 8


@dataclass(frozen=True)
class Chosen:
    analysis: FamilyAnalysis
    comparison: Comparison  # with the chosen rows alone
    absent: list[Cell]  # of those rows: asked for, and failed or missing


def choose_rows(analyses: list[FamilyAnalysis], paper: PaperSettings) -> list[Chosen]:
    def meant(key: str, what: str, names: Iterable[str]) -> list[str]:
        known, written = list(dict.fromkeys(names)), getattr(paper, key)
        return [
            match_name(one, known, f"measured {what}", f"paper.{key}") for one in written
        ] or known

    stored = [analysis.results.name for analysis in analyses]
    families = meant("families", "family", [*stored, *map(base_name, stored)])
    implementations, recipes = (
        meant(f"{key}s", key, (name for analysis in analyses for name in analysis.coverage[key]))
        for key in ("implementation", "recipe")
    )
    return [
        Chosen(analysis, rows, _absent(analysis, rows, implementations, recipes))
        for analysis in analyses
        if {analysis.results.name, base_name(analysis.results.name)} & {*families}
        for comparison in analysis.comparisons
        if (rows := comparison.only(implementations, recipes)).records
    ]


def _absent(
    analysis: FamilyAnalysis, comparison: Comparison, implementations: list[str], recipes: list[str]
) -> list[Cell]:
    results, batch = analysis.results, comparison.records[0].cell.batch
    return [
        cell
        for cell in results.request.cells(results.name)
        if cell not in results.standings
        and cell.implementation in implementations
        and cell.recipe in recipes
        and (cell.batch == batch or not report_of(results.name).ranks_recipes_together)
    ]


def write_paper(chosen: list[Chosen], styles: Styles, folder: Path) -> None:
    """Files of an earlier choice go, as they may show cells that have since been retired."""
    listing = folder / ".written"
    for name in listing.read_text("utf-8", "replace").splitlines() if listing.exists() else []:
        (folder / Path(name).name).unlink(missing_ok=True)
    paragraphs = map(describe_method, chosen)
    files = {"method.txt": "\n\n".join(paragraphs).encode(errors="backslashreplace") + b"\n"}
    with matplotlib.rc_context(STYLE):
        for comparison in (one.comparison for one in chosen):
            for kind, _, figure in draw_plots(comparison, styles):
                files[f"{comparison.family}_{kind}_{comparison.name}.pdf"] = render(figure, "pdf")
    replace_file(listing, "\n".join(files).encode())
    for name, content in files.items():
        replace_file(folder / name, content)


def describe_method(chosen: Chosen) -> str:
    analysis, comparison = chosen.analysis, chosen.comparison
    records, cells, first = comparison.records, comparison.cells, comparison.records[0]
    versions = _listed(r.provenance.get("cellbench", {}).get("version", "") for r in records)
    subjects = _listed((_describe_subject(record) for record in records), "; ", most=len(records))
    seeds = _listed(map(str, sorted(set(comparison.summary["seeds"]))), " or ")
    device = "CPU" if first.spec.work["device"] == "cpu" else "GPU"
    sentences = [
        f"We measured the family {comparison.family} with {f'cellbench {versions}'.strip()} on "
        f"{describe_hardware(first)}, with the {device} as the device.",
        f"The implementations were {subjects}.",
        f"The recipes were {_listed(cells['recipe'])}, at batch size "
        f"{_listed(map(str, sorted(set(cells['batch']))))}.",
        f"Data: {_listed(cells['data'])}.",
        f"Settings: {describe_values(first.spec.work['settings'])}.",
        *_describe_timing(records),
        f"Each of the {len(cells)} measurement(s) ran in a process of its own, and each figure "
        f"is the median over {seeds} seed(s).",
        describe_schedules(records),
        *_describe_gates(analysis, records),
    ]
    if reasons := count_reasons(comparison):
        count = (cells["status"] == "diagnostic").sum()
        sentences.append(f"Of the measurements, {count} are diagnostic, not valid: {reasons}.")
    sentences += [f"{name} {caveat}." for name, caveat in comparison.caveats.items()]
    if chosen.absent:
        rows = _listed("/".join(cell.row) for cell in chosen.absent)
        sentences.append(f"Another {len(chosen.absent)} failed or are missing, of {rows}.")
    return " ".join(sentences)


def _describe_subject(record: Record) -> str:
    subject = record.spec.subject
    parts = describe_values(subject["libraries"] | {"binary": subject.get("binary", "")[:12]})
    return record.cell.implementation + (f" ({parts})" if parts else "")


def _describe_timing(records: list[Record]) -> list[str]:
    """One sentence for each way in which the recipes were timed."""
    ways: dict[str, list[str]] = {}
    for record in records:
        recipe = record.spec.work["recipe"]
        facts = record.spec.work["settings"] | (recipe if isinstance(recipe, dict) else {})
        try:
            sentence = suite_of(record.cell.family).timing.format(**facts)
        except KeyError:  # nothing is claimed that the record does not hold
            continue
        if "binary" in record.spec.subject:
            sentence = "An external program timed itself, which cellbench could not verify."
        if sentence:
            ways.setdefault(sentence, []).append("/".join(record.cell.row))
    if len(ways) == 1:
        return list(ways)
    return [f"For {_listed(rows)}: {way[0].lower()}{way[1:]}" for way, rows in ways.items()]


def _describe_gates(analysis: FamilyAnalysis, records: list[Record]) -> list[str]:
    gates = [
        one for record in records for one in analysis.results.standings[record.cell].gates.items()
    ]
    counts = Counter((name, GATE_OUTCOMES[gate["passed"]]) for name, gate in gates)
    tally = ", ".join(f"{name} {outcome} in {count}" for (name, outcome), count in counts.items())
    return [f"Gates: {tally}."] if counts else []


def _listed(names: Iterable[str], joint: str = ", ", most: int = _MOST_NAMES) -> str:
    distinct = list(dict.fromkeys(names))
    rest = f" and {len(distinct) - most} more" if len(distinct) > most else ""
    return joint.join(distinct[:most]) + rest
