"""The ranking of formats and decoders in words, and the data in a sentence."""

from cellbench.analysis.comparison import describe_place
from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.metrics import describe_figure
from cellbench.core.record import Record, failed_work_gates
from cellbench.report.answers import describe_ratio
from cellbench.suites.augment.code.writer import code_command
from cellbench.suites.augment.report.swept import CHOICES, SweptContest

_MOST_SHOWN = 5
_MOST_KINDS = 4


def sentence(contest: SweptContest) -> str:
    first, *others = contest.places
    tied = contest.leaders[1:]
    text = f"{contest.title(first)} is fastest"
    if tied:
        names = ", ".join(map(contest.title, tied[:3])) + (
            f" and {len(tied) - 3} more" if len(tied) > 3 else ""
        )
        state = "tied with" if contest.standings[first] == "level" else "undecided against"
        text = f"{contest.title(first)} leads, but is {state} {names}"
    if others:
        slowest = describe_ratio(contest.places[others[-1]])
        text += f". The slowest, {contest.title(others[-1])}, runs at {slowest} its speed"
    member = contest.members[first]
    return f"{text}." + (
        f" The leader's work is not the same: {member.remark}." if member.remark else ""
    )


def describe_setting(contest: SweptContest) -> str:
    """What all its rows share."""
    row = next(iter(contest.members.values())).row
    shared = (f"{choice}: {row[choice]}" for choice in CHOICES if choice not in contest.varied)
    return "; ".join([*shared, describe_place(contest.first)])


def worths(contest: SweptContest) -> list[str]:
    """One line for each choice."""
    lines: dict[str, list[str]] = {}
    for one in contest.worths:
        lines.setdefault(f"{one.choice}, against {one.against}", []).append(
            f"{one.value} {describe_ratio(one.ratio)}"
        )
    return [f"{head}: {', '.join(parts)}" for head, parts in lines.items()]


def left_out(families: list[FamilyAnalysis], recipe: str) -> list[str]:
    names: dict[str, list[str]] = {}
    for results in (analysis.results for analysis in families):
        whys = {
            row.implementation: row.unsupported
            for row in results.request.rows
            if row.recipe == recipe
        }
        whys |= {
            cell.implementation: why
            for cell, why in results.faults.items()
            if cell.recipe == recipe
        }
        for cell, standing in results.standings.items():
            for gate in failed_work_gates(standing.gates) if cell.recipe == recipe else ():
                whys[cell.implementation] = (
                    f"the {gate} gate failed: {standing.gates[gate]['detail']}"
                )
        for name, why in whys.items():
            if why:
                names.setdefault(why, []).append(f"{results.name.partition('@')[2]} {name}")
    return [
        f"Left out: {own[0]}{f' and {len(own) - 1} more' if len(own) > 1 else ''} ({why})."
        for why, own in names.items()
    ]


def describe(name: str, contest: SweptContest, families: list[FamilyAnalysis]) -> list[str]:
    cell, shown = contest.first.cell, list(contest.places.items())[:_MOST_SHOWN]
    width = max(len(contest.title(member)) for member, _ in shown)
    lines = [sentence(contest)]
    for number, (member, ratio) in enumerate(shown, 1):
        row = contest.members[member].row
        rate = describe_figure(contest.rates[member])
        work = "" if row["same_work"] == "same" else f"; its work is {row['same_work']}"
        lines.append(
            f"{number:>2}. {contest.title(member):<{width}} {rate:>7} samples/s  "
            f"{describe_ratio(ratio)}  {row['status']}{work}"
        )
    lines += (
        [f"    {name}/ranking.csv has all {len(contest.places)}."]
        if len(contest.places) > len(shown)
        else []
    )
    lines += (
        ["With the other choices held fixed:", *(f"  {line}" for line in worths(contest))]
        if contest.worths
        else []
    )
    lines += left_out(families, cell.recipe)
    fastest = contest.members[shown[0][0]].record
    lines.append(f"For its code: {code_command(families[0].results.store, fastest)}")
    return [f"{name}, {cell.recipe}, batch {cell.batch}:", *(f"  {line}" for line in lines)]


def describe_bytes(count: int | None) -> str:
    if count is None:
        return ""
    unit, size = next(
        one for one in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3), ("B", 0)) if count >= one[1]
    )
    return f"{describe_figure(count / (size or 1))} {unit}"


def describe_files(record: Record) -> str:
    """Empty for a cell that did not keep this."""
    if not (files := record.provenance.get("reading", {}).get("files")):
        return ""
    smallest, median, largest = (f"{width}×{height}" for width, height in files["sizes"])
    kinds = [f"{count:,} {kind}" for kind, count in files["kinds"].items()]
    more = f" and {len(kinds) - _MOST_KINDS} more kinds" if len(kinds) > _MOST_KINDS else ""
    return (
        f"The images: {', '.join(kinds[:_MOST_KINDS])}{more}. "
        f"They run from {smallest} to {largest}, with a median of {median}. "
        f"They take {describe_bytes(files['bytes'])}, with a median of "
        f"{describe_bytes(files['median_bytes'])}."
    )
