"""What a verdict adds to the gates: whether a row fits the limit, and where the winner is saved."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from cellbench.suite import (
    Cell,
    CellFailed,
    Check,
    FamilyAnalysis,
    Json,
    Program,
    describe_error,
    package_of,
)
from cellbench.suites.inference import files
from cellbench.suites.inference.bounds import BEYOND, UNDECIDED, WITHIN
from cellbench.suites.inference.builds import TOOLS, Builds
from cellbench.suites.inference.choice import Row, choices
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.saving import save
from cellbench.suites.inference.settings import FOLDER, FUNCTION

_OUTCOMES = {WITHIN: "passed", UNDECIDED: "unconfirmed", BEYOND: "failed"}


def conclude(
    analysis: FamilyAnalysis,
    folder: Path | None,
    builds: dict[str, Builds],
    program_of: Callable[[Cell], Program],
    built_for: Callable[[Cell], Json],
) -> list[Check]:
    checks = []
    for choice in (one for one in choices(analysis) if one.recipe in builds):
        name = f"{analysis.results.name}/{choice.recipe}"
        if choice.limit_ms and any(row.may_win for row in choice.rows):
            checks.append(Check(name, "latency", _OUTCOMES[choice.fit], choice.describe_fit()))
        if not folder:
            continue
        if not choice.candidates:
            checks.append(Check(name, "save", "unconfirmed", "no row has won, so none is saved"))
            continue
        row, own = choice.candidates[0], folder / choice.recipe if len(builds) > 1 else folder
        cell, log = row.record.cell, analysis.results.store.root / "logs" / "saved.log"
        try:
            _save(own, row, builds[choice.recipe], built_for(cell))
            program = replace(program_of(cell), module=f"{TOOLS}.saved")
            builds[choice.recipe].tool(row.name, program).run({"saved": str(own.absolute())}, log)
        except OSError as error:
            outcome, words = "unconfirmed", f"it cannot be saved ({describe_error(error)})"
        except CellFailed as fault:
            outcome, words = "unconfirmed", f"{own / 'serve.py'} fails on its own: {fault}"
        else:
            outcome, words = "note", f"{row.label} is in {own}. Try it: python {own / 'serve.py'}"
        checks.append(Check(name, "save", outcome, words))
    return checks


def _save(folder: Path, row: Row, builds: Builds, built: Json) -> None:
    if error := built.get("error"):
        raise OSError(error)
    served, kind = Path(built["setup"]["served"]), builds.model["kind"]
    own, paths = dict[str, Path](), {"path": "model"}
    if RUNTIMES[row.record.spec.subject["backend"]].reads_onnx:
        is_given = served == builds.own_files[0]
        own = _within(
            "model", served.parent, builds.own_files if is_given else [*served.parent.iterdir()]
        )
        paths["path"] = f"model/{served.name}"
    elif kind == FUNCTION:
        own, paths["weights"] = {"weights.pt": builds.own_files[0]}, "weights.pt"
        for label, home in builds.reader.source_paths.items():
            own |= _code(Path(home), label, package_of(served)[0])
    elif kind == FOLDER:
        code = [*served.glob("*.py")] * builds.model["trust_remote_code"]
        own = _within("model", served, [*builds.own_files, *code])
    if processor := builds.model["processor"]:
        own |= _within("model", Path(processor), files.processor_files(Path(processor)))
    save(folder, row, own, paths, built["setup"])


def _code(home: Path, label: str, root: Path) -> dict[str, Path]:
    """Where Python finds it from `root`, or else by its own name."""
    name = Path("model", home.relative_to(root) if home.is_relative_to(root) else Path(label).name)
    if home.is_file():
        return {str(name): home}
    return _within(str(name), home, [*home.rglob("*.py"), *home.rglob("*.so")])


def _within(name: str, folder: Path, own: list[Path]) -> dict[str, Path]:
    return {f"{name}/{file.relative_to(folder)}": file for file in own}
