"""What a history or an export cannot take from a results folder. Nothing goes unsaid."""

from cellbench.analysis.results import FamilyResults
from cellbench.core.errors import BadInput, indented_list
from cellbench.storage.store import Store


def refuse_damaged(store: Store, families: list[FamilyResults]) -> None:
    """The figures of the other seeds would pass for those of all."""
    damaged = [f"{store.path(c)}: {why}" for one in families for c, why in one.damaged.items()]
    if damaged:
        raise BadInput(
            f"{len(damaged)} cell(s) cannot be read:\n{indented_list(damaged)}\n"
            "Restore them, or set them aside with cellbench retire, and run this again."
        )


def absent_cells(families: list[FamilyResults]) -> list[str]:
    """Each cell that was asked for or is stored, and is not among the latest, with why."""
    lines = []
    for results in families:
        latest = {record.cell for record in results.latest}
        for cell in dict.fromkeys([*results.request.cells(results.name), *results.standings]):
            if cell in results.failures:
                lines.append(f"{cell.path}: it failed: {results.failures[cell]}")
            elif cell not in results.standings:
                lines.append(f"{cell.path}: it is not measured")
            elif not results.standings[cell].is_current:
                lines.append(f"{cell.path}: it is of earlier code")
            elif cell not in latest:
                lines.append(f"{cell.path}: the latest run did not check it")
    return lines
