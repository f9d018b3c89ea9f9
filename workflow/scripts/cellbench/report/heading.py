"""What a page is about: its title, and where and when and with what that was measured."""

from collections.abc import Iterable, Iterator

from cellbench.analysis.comparison import describe_hardware
from cellbench.analysis.family import FamilyAnalysis
from cellbench.core.cell import base_name
from cellbench.report.answers import list_some
from cellbench.report.part import report_of

_MOST_TITLES = 2


def title_of(analyses: list[FamilyAnalysis]) -> str:
    titles = [*dict.fromkeys(report_of(one.results.name).title(one) for one in analyses)]
    if len(titles) <= _MOST_TITLES:
        return "; ".join(titles) or "No measurement"
    return f"Benchmarks of {list_some(base_name(one.results.name) for one in analyses)}"


def describe_occasion(analyses: list[FamilyAnalysis]) -> str:
    records = [record for one in analyses for record in one.results.latest]
    days = sorted(record.provenance["time"][:10] for record in records)
    when = " to ".join(dict.fromkeys([*days[:1], *days[-1:]]))
    return when and f"Measured on {list_some(map(describe_hardware, records))}, {when}."


def libraries_by_users(analyses: list[FamilyAnalysis]) -> dict[str, list[str]]:
    """Each library stands once, under all the implementations that have it."""
    users: dict[str, dict[str, None]] = {}
    for name, library in _libraries(analyses):
        users.setdefault(library, {})[name] = None
    found: dict[str, list[str]] = {}
    for library, names in users.items():
        found.setdefault(", ".join(sorted(names)), []).append(library)
    return found


def _libraries(analyses: Iterable[FamilyAnalysis]) -> Iterator[tuple[str, str]]:
    for comparison in (own for one in analyses for own in one.comparisons):
        for label in comparison.cells["implementation_label"].unique():
            for library, version in comparison.libraries(label).items():
                yield label, f"{library} {version}"
