"""The ranking of pipelines in words. A row is called fastest only where its interval shows that."""

from cellbench.analysis.comparison import Comparison
from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.intervals import mean_ratio
from cellbench.analysis.ranking import Contest, overall, shared_by_all
from cellbench.core.cell import base_name
from cellbench.report.answers import Answer, describe_lead, tally
from cellbench.report.rows import describe_doubts, describe_imprecision, describe_unbroken
from cellbench.suites.augment.catalog import builtin_recipes
from cellbench.suites.augment.modalities import MODALITIES
from cellbench.suites.augment.shares import FED_SHARE, describe_share, is_fed, shares_of

_MOST_RECIPES = 6
_STATES = {True: "is kept fed by", None: "may be kept fed by", False: "waits for"}
_CAVEATS = {
    "not assessed": "is unchecked",
    "reduced": "is other work, as it decodes at a reduced size",
    "similar": "is only similar to the others'",
}


def answers(analysis: FamilyAnalysis, comparison: Comparison) -> list[Answer]:
    """The user's own recipes first. Among many, only a few of those are prominent."""
    found = {contest.recipe: contest for contest in analysis.contests[comparison.name]}
    built_in = builtin_recipes(base_name(comparison.family))
    everywhere = left_out_everywhere(analysis)
    listed = []
    current = comparison.summary[comparison.summary["is_current"]]
    recipes = set(current["recipe"])
    own_count = len(recipes - built_in.keys())
    for recipe, rows in current.groupby("recipe", sort=False):
        contest, names = found.get(str(recipe)), list(rows["implementation"])
        records = [comparison.record(name, str(recipe)) for name in names]
        absent = _left_out(analysis, comparison, str(recipe), contest).items()
        remarks = [f"Left out: {name}, as {why}." for name, why in absent if name not in everywhere]
        libraries = MODALITIES[base_name(comparison.family)].libraries
        for record in records:
            library = libraries.get(record.spec.subject.get("backend", ""))
            if (gate := record.gates.get("same_work", {})).get("mark") == "reduced":
                remarks.append(f"{record.cell.implementation}: {gate['detail']}.")
            if library and (remark := library.remark_on(record.spec.work["recipe"])):
                remarks.append(f"{record.cell.implementation}: {remark}.")
        listed.append(
            Answer(
                str(recipe),
                _sentence(contest, comparison) if contest else "no row can be ranked.",
                bool(contest and contest.is_diagnostic),
                remarks,
                {"family": comparison.family, "recipe": recipe, "batch": records[0].cell.batch},
                len(recipes) <= _MOST_RECIPES
                or not (recipe in built_in or own_count > _MOST_RECIPES),
            )
        )
    return sorted(listed, key=lambda answer: answer.subject in built_in)


def describe_wins(analysis: FamilyAnalysis, comparison: Comparison) -> str:
    contests = analysis.contests[comparison.name]
    if analysis.view.get("has_consumer"):
        return f"Does each keep the model fed? {'. '.join(describe_feeding(comparison))}."
    return tally(contests, "recipes", lambda one: bool(_doubts(one.leaders[0], one, comparison)))


def _sentence(contest: Contest, comparison: Comparison) -> str:
    doubts = [doubt for name in contest.leaders for doubt in _doubts(name, contest, comparison)]
    if feeding := _describe_shares(comparison, contest.recipe, contest.batch, [*contest.places]):
        return feeding + "".join(f" But {doubt}." for doubt in doubts)
    return describe_lead(contest, f", but {' and '.join(doubts)}" if doubts else "")


def _describe_shares(comparison: Comparison, recipe: str, batch: int, names: list[str]) -> str:
    """Empty if these rows fed no model."""
    rows = {name: comparison.seeds[name, recipe, batch] for name in names}
    shares = {name: mean_ratio(shares_of(own))[0] for name, own in rows.items() if shares_of(own)}
    groups: dict[str, list[str]] = {state: [] for state in _STATES.values()}
    for name in sorted(shares, key=lambda name: -shares[name]):
        groups[_STATES[is_fed(rows[name])]].append(f"{name} at {describe_share(rows[name])}")
    if not (parts := [f"{state} {', '.join(own)}" for state, own in groups.items() if own]):
        return ""
    model = comparison.records[0].spec.work["settings"]["consumer"]
    return f"{model} {'; it '.join(parts)}. Fed means {FED_SHARE:.0%} of its own rate."


def _doubts(name: str, contest: Contest, comparison: Comparison) -> list[str]:
    own = comparison.summary[comparison.summary["implementation_label"] == name]
    failed = list(own["recipe"][own["same_work"] == "different"])
    caveat = _CAVEATS.get(str(contest.rows.loc[name, "same_work"]))
    doubts = [f"{name}'s work {caveat}"] if caveat else []
    return doubts + ([f"{name} failed the same_work gate on {_some(failed)}"] if failed else [])


def _some(recipes: list[str]) -> str:
    return ", ".join(recipes) if len(recipes) <= 3 else f"{len(recipes)} recipes"


def _left_out(
    analysis: FamilyAnalysis, comparison: Comparison, recipe: str, contest: Contest | None
) -> dict[str, str]:
    results, whys = analysis.results, {}
    for row in results.request.rows:
        name = row.implementation
        if row.recipe != recipe or ".." in name or (contest and name in contest.places):
            continue
        faults = (why for cell, why in results.faults.items() if cell.row == (name, recipe))
        cells = comparison.cells
        own = cells[(cells["implementation_label"] == name) & (cells["recipe_label"] == recipe)]
        reasons = (one for text in own["reasons"] for one in text.split(" | "))
        gates = (reason for reason in reasons if " gate failed: " in reason)
        failure = next((f"it failed: {why}" for why in faults), "it is not measured")
        whys[name] = row.unsupported or next(gates, failure)
    return whys


def left_out_everywhere(analysis: FamilyAnalysis) -> dict[str, str]:
    """Those that run no recipe, for one reason."""
    whys: dict[str, set[str | None]] = {}
    for row in analysis.results.request.rows:
        whys.setdefault(row.implementation, set()).add(row.unsupported)
    return {name: why for name, own in whys.items() if len(own) == 1 and (why := own.pop())}


def closing_remarks(analysis: FamilyAnalysis, comparison: Comparison) -> list[str]:
    names_by_reason: dict[str, list[str]] = {}
    for name, why in left_out_everywhere(analysis).items():
        names_by_reason.setdefault(why, []).append(name)
    lines = [f"Left out: {', '.join(names)} ({why})." for why, names in names_by_reason.items()]
    lines += dict.fromkeys(
        f"{n}." for r in comparison.records for n in r.notes if "TorchCodec" in n
    )
    lines += describe_unbroken(comparison) + describe_imprecision(analysis, comparison)
    return lines


def describe_ranking(analysis: FamilyAnalysis, comparison: Comparison) -> list[str]:
    lines, found = [comparison.title], answers(analysis, comparison)
    for answer in (one for one in found if one.is_prominent):
        mark = " (diagnostic)" if answer.is_diagnostic else ""
        lines.append(f"  {answer.subject}: {answer.sentence}{mark}")
        lines += [f"    {remark}" for remark in answer.remarks]
    if not all(answer.is_prominent for answer in found):
        lines.append(
            f"  {describe_wins(analysis, comparison)} The report and ranking.csv have each."
        )
    shared = shared_by_all(analysis.contests[comparison.name])
    places = overall(shared)
    lines += [f"  samples/s, {describe_recipes(shared)}:"] if places else []
    width = max((len(place.implementation) for place in places), default=0)
    for number, place in enumerate(places, 1):
        lines.append(
            f"  {number:>2}. {place.implementation:<{width}} {place.throughput:>8,.0f}"
            f"  {place.ratio:.2f}×  {'diagnostic' if place.is_diagnostic else 'valid'}"
            + (f"; work not shown to be the same in {place.not_same}" if place.not_same else "")
        )
    remarks = [*closing_remarks(analysis, comparison), *describe_doubts(comparison)]
    return lines + [f"  {remark}" for remark in remarks]


def describe_recipes(shared: list[Contest]) -> str:
    if len(shared) == 1:
        return f"on {shared[0].recipe}, the one recipe that all ran"
    return f"geometric mean over the {len(shared)} recipes that all ran"


def describe_data(comparison: Comparison) -> str:
    """A window often reads only a part of the files."""
    data = comparison.records[0].provenance.get("data", "")
    counts = {n for record in comparison.records if (n := record.provenance.get("files_read"))}
    span = (
        "–".join(f"{count:,}" for count in dict.fromkeys([min(counts), max(counts)]))
        if counts
        else ""
    )
    return f"{data}. A cell read {span} different file(s)" if counts else str(data)


def describe_feeding(comparison: Comparison) -> list[str]:
    """For each implementation, on which recipes it would keep the user's model fed."""
    lines = []
    for name, rows in comparison.rankable.groupby("implementation", sort=False):
        parts = [
            f"{verdict} on {_some(recipes)}"
            for verdict in ("yes", "borderline", "no")
            if (recipes := list(rows["recipe"][rows["feeds_model"] == verdict]))
        ]
        mark = " (diagnostic)" if (rows["status"] == "diagnostic").any() else ""
        lines.append(f"{name}: {'; '.join(parts)}{mark}")
    return lines
