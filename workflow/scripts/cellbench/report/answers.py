"""A family's answer in a sentence, with how sure it is."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from cellbench.analysis.family import FamilyAnalysis
from cellbench.analysis.places import Ratio
from cellbench.analysis.ranking import Contest
from cellbench.analysis.results import FamilyResults
from cellbench.core.metrics import METRICS, describe_quantity
from cellbench.core.spec import Json
from cellbench.core.verdict import Check
from cellbench.report.rows import as_rows, describe_capacity, describe_ends
from cellbench.report.take import Take
from cellbench.report.verdict import describe_suspects

# The first of these that a pair has gives its sentence.
_PAIR_WORDS = {
    "regression": "is worse than",
    "failed": "fails a check against",
    "unconfirmed": "could not be judged against",
    "accepted": "is accepted against",
    "improvement": "is better than",
}
_MOST_LISTED = 4


@dataclass(frozen=True)
class Answer:
    subject: str  # such as a recipe and its batch; empty for the whole family
    sentence: str
    is_diagnostic: bool | None = None  # None if it has no figure
    remarks: Sequence[str] = ()
    cells: Json | None = None  # a row of the summary, or the part of one that it is about
    is_prominent: bool = False  # among many, only the first and such ones after it are unfolded
    takes: Sequence[Take] = ()


def list_some(names: Iterable[str]) -> str:
    *others, last = [*dict.fromkeys(names)] or [""]
    if len(others) > _MOST_LISTED:
        others, last = others[:_MOST_LISTED], f"{len(others) + 1 - _MOST_LISTED} more"
    return f"{', '.join(others)} and {last}" if others else last


def describe_ratio(ratio: Ratio) -> str:
    has_interval = ratio.low < ratio.high
    interval = f" ({describe_ends(ratio.low, ratio.high)})" if has_interval else ""
    return f"{ratio.ratio:.2f}×{interval}"


def describe_lead(contest: Contest, but: str = "") -> str:
    """A row is called fastest only where its interval says so."""
    first, *others = contest.places
    if not others:
        return f"{first} has no rival{but}."
    standing = contest.standings[first]
    if standing == "fastest":
        lead = describe_ratio(contest.places[others[0]].inverse)
        return f"{first} is fastest, at {lead} the speed of {others[0]}{but}."
    leaders = contest.leaders
    within = ", ".join(f"{n} at {describe_ratio(contest.places[n])}" for n in leaders[1:])
    names = f"{', '.join(leaders[:-1])} and {leaders[-1]}"
    state = "are tied" if standing == "level" else "are undecided"
    return f"{names} {state}: {within} {first}'s speed{but}."


def tally(
    contests: Sequence[Contest],
    what: str,
    is_doubted: Callable[[Contest], bool] = lambda contest: False,
) -> str:
    """In place of a sentence for each of several."""
    found = [one for one in contests if len(one.places) > 1]
    if not found:
        return _describe_span(contests, what) if contests else f"None of the {what} can be ranked."
    wins: dict[str, list[Contest]] = {}
    for contest in (one for one in found if len(one.leaders) == 1):
        wins.setdefault(contest.leaders[0], []).append(contest)
    parts, has_batches = [], len({one.batch for one in found}) > 1
    for name, own in sorted(wins.items(), key=lambda item: -len(item[1])):
        doubted = sum(map(is_doubted, own))
        where = f" on {doubted}" if len(own) > 1 else ""
        but = f" (but its work is in doubt{where})" if doubted else ""
        parts.append(f"{name} is fastest on {_describe_wins(own, has_batches)}{but}")
    standings = [one.standings[one.leaders[0]] for one in found]
    for standing, word in (("level", "tied"), ("undecided", "undecided")):
        if standing in standings:
            parts.append(f"the leaders are {word} on {standings.count(standing)}")
    count = f"{len(found)} {what if found[1:] else what.removesuffix('s')}"
    return f"Of {count} with rivals, {'; '.join(parts)}."


def _describe_wins(contests: list[Contest], has_batches: bool) -> str:
    leads = [[*contest.places.values()][1].inverse for contest in contests]
    if len(contests) == 1:
        batch = f" at batch {contests[0].batch}" if has_batches else ""
        return f"{contests[0].recipe}{batch}, by {describe_ratio(leads[0])}"
    ends = (f"{end(lead.ratio for lead in leads):.2f}×" for end in (min, max))
    return f"{len(contests)}, by {' to '.join(dict.fromkeys(ends))}"


def usual_answers(analysis: FamilyAnalysis) -> list[Answer]:
    contests = [one for own in analysis.contests.values() for one in own]
    contests.sort(key=lambda one: len(one.places) == 1)  # one with rivals leads
    each = [_answer(one, analysis.results.name) for one in contests]
    with_rivals = [one for one in contests if len(one.places) > 1]
    is_diagnostic = any(one.is_diagnostic for one in with_rivals or contests)
    whole = []
    if len(with_rivals or contests) > 1:
        whole = [Answer("", tally(contests, "benchmarks"), is_diagnostic)]
    searches = (
        Answer("", f"{describe_capacity(one)}.", bool(one.reasons))
        for one in analysis.results.capacities
    )
    return [*whole, *each, *searches]


def _answer(contest: Contest, family: str) -> Answer:
    subject = contest.recipe + (f", batch {contest.batch}" if contest.batch > 1 else "")
    cells = {"family": family, "recipe": contest.recipe, "batch": contest.batch}
    sentence = describe_lead(contest)
    if len(contest.places) == 1:
        row, metric = _only_row(contest)
        figure, least, most = (
            describe_quantity(row[f"{metric}_{end}"], METRICS[metric].unit)
            for end in ("median", "min", "max")
        )
        spread = f"{row['seeds']} seeds gave {least} to {most}" if row["seeds"] > 1 else "one seed"
        verb = "takes" if metric == "wall_time" else "runs at"
        sentence = f"{contest.leaders[0]} {verb} {figure} ({spread})."
        cells |= {
            "implementation": contest.leaders[0],
            "seeds": [*contest.speeds[contest.leaders[0]]],
        }
    return Answer(subject, sentence, contest.is_diagnostic, cells=cells)


def _only_row(contest: Contest) -> tuple[Json, str]:
    [row] = as_rows(contest.rows.loc[contest.leaders])
    return row, "throughput" if math.isnan(row["wall_time_median"]) else "wall_time"


def _describe_span(contests: Sequence[Contest], what: str) -> str:
    rows = list(map(_only_row, contests))
    metric = rows[0][1]
    figures = [row[f"{metric}_median"] for row, own in rows if own == metric]
    least, most = (describe_quantity(end(figures), METRICS[metric].unit) for end in (min, max))
    spreads = [row[f"{own}_max"] / row[f"{own}_min"] - 1 for row, own in rows if row["seeds"] > 1]
    sure = f"seeds differ by up to {max(spreads):.0%}" if spreads else "each has one seed"
    return f"{len(rows)} {what} have no rival. They range from {least} to {most}, and {sure}."


def pair_answers(results: FamilyResults) -> list[Answer]:
    pairs: dict[str, list[Check]] = {}
    for check in results.comparisons:
        if check.benchmark.count("/") > 1 and check.outcome != "note":
            pairs.setdefault(check.benchmark.split("/")[1], []).append(check)
    return [_pair_answer(name, checks) for name, checks in pairs.items()]


def _pair_answer(pair: str, checks: list[Check]) -> Answer:
    baseline, _, candidate = pair.partition("..")
    count, outcomes = len({c.benchmark for c in checks}), {c.outcome for c in checks}
    is_diagnostic = any(check.reasons for check in checks)
    if not (outcome := next((name for name in _PAIR_WORDS if name in outcomes), None)):
        passed = len({c.benchmark for c in checks if c.outcome in ("same", "passed") and c.figures})
        sentence = (
            f"{candidate} passes against {baseline} on {passed} of {count} compared benchmark(s)."
        )
        return Answer("", sentence, is_diagnostic)
    own = [check for check in checks if check.outcome == outcome]
    furthest = max(own, key=lambda check: abs(math.log(check.figures.get("ratio") or 1)))
    # A benchmark's checks start with its speed, which a watched metric often only mirrors.
    first = next(check for check in own if check.benchmark == furthest.benchmark)
    name = first.benchmark.split("/", 2)[2].removesuffix("/batch1")
    sentence = (
        f"{candidate} {_PAIR_WORDS[outcome]} {baseline} on {len({c.benchmark for c in own})} of "
        f"{count} compared benchmark(s). {name}, {first.name}: {first.detail.removesuffix('.')}."
    )
    return Answer("", sentence, is_diagnostic, describe_suspects(first)[:1])
