"""What a verdict adds to the gates: whether a row fits the limit, and where the winner is saved."""

from collections.abc import Callable
from pathlib import Path

from cellbench.suite import CellFailed, Check, FamilyAnalysis, describe_error
from cellbench.suites.inference.bounds import BEYOND, UNDECIDED, WITHIN
from cellbench.suites.inference.choice import Row
from cellbench.suites.inference.choices import choices

_OUTCOMES = {WITHIN: "passed", UNDECIDED: "unconfirmed", BEYOND: "failed"}


def conclude(
    analysis: FamilyAnalysis,
    recipes: list[str],
    folders: dict[str, Path],
    save: Callable[[Row, Path, Path], None],
) -> list[Check]:
    checks, log = [], analysis.results.store.root / "logs" / "saved.log"
    unsaved = dict(folders)
    for choice in (one for one in choices(analysis) if one.recipe in recipes):
        name = f"{analysis.results.name}/{choice.recipe}"
        if choice.limit_ms and any(row.may_win for row in choice.rows):
            figures = {"is_open": True} if choice.fit == UNDECIDED else {}
            outcome = _OUTCOMES[choice.fit]
            checks.append(Check(name, "latency", outcome, choice.describe_fit(), [], figures))
        if choice.is_disputed or not (choice.candidates and choice.recipe in unsaved):
            continue
        folder = unsaved.pop(choice.recipe)
        row, script = choice.candidates[0], folder / "serve.py"
        try:
            save(row, folder, log)
        except OSError as error:
            outcome, words = "unconfirmed", f"it cannot be saved ({describe_error(error)})"
        except CellFailed as fault:
            what = "its script fails on its own" if script.exists() else "it cannot be saved"
            outcome, words = "unconfirmed", f"{what}: {fault} (log: {log})"
        else:
            outcome, words = "note", f"{row.label} is in {folder}. Try it: python {script}"
        checks.append(Check(name, "save", outcome, words))
    words = "no row has won, so none is saved"
    return checks + [
        Check(f"{analysis.results.name}/{n}", "save", "unconfirmed", words) for n in unsaved
    ]
