"""From a family's analysis to the choice for each of its models."""

from cellbench.suite import Contest, FamilyAnalysis, Record
from cellbench.suites.inference.choice import Choice, Row
from cellbench.suites.inference.generation.choice import GenerationChoice, GenerationRow


def kinds_of(record: Record) -> tuple[type[Row], type[Choice]]:
    return (GenerationRow, GenerationChoice) if record.counts == "tokens" else (Row, Choice)


def row_of(records: list[Record], view: dict[str, float]) -> Row:
    """Without the summary's figures."""
    return kinds_of(records[0])[0](records, view, {})


def choices(analysis: FamilyAnalysis) -> list[Choice]:
    """For each recipe, from the batch sizes that the latest run asked for."""
    results, found = analysis.results, []
    asked = {(*cell.row, cell.batch) for cell in results.request.cells(results.name)}
    for comparison in analysis.latest:
        contests = analysis.contests[comparison.name]
        rates = {(n, one.recipe, one.batch): rate for one in contests for n, rate in _rates(one)}
        rows, (new_row, new_choice) = [], kinds_of(comparison.records[0])
        for figures in comparison.summary[comparison.summary["is_current"]].to_dict("records"):
            key = figures["implementation"], figures["recipe"], figures["batch"]
            own = {str(name): value for name, value in figures.items()}
            own |= {"throughput_median": rates[key]} if key in rates else {}
            if key in asked or not asked:
                rows.append(new_row(comparison.seeds[key], analysis.view, own))
        rows.sort(key=lambda row: (row.batch, not row.may_win, not row.is_right, -row.rate))
        for recipe in dict.fromkeys(row.record.cell.recipe for row in rows):
            its_rows = [row for row in rows if row.record.cell.recipe == recipe]
            by_batch = {one.batch: one for one in contests if one.recipe == recipe}
            its_contests = {r.batch: by_batch[r.batch] for r in its_rows if r.batch in by_batch}
            limit_ms = analysis.view.get("latency_ms", 0)
            found.append(new_choice(recipe, its_rows, its_contests, limit_ms))
    return sorted(found, key=lambda choice: choice.order)


def _rates(contest: Contest) -> list[tuple[str, float]]:
    """From which the ratios follow, also for the rows that may not win."""
    leader = contest.leaders[0]
    pairs = ((name, contest.among([leader, name]).places) for name in contest.speeds)
    return [(n, contest.rates[leader] * two[n].ratio / two[leader].ratio) for n, two in pairs]
