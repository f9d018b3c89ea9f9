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
        built, its_builds = built_for(cell), builds[choice.recipe]
        tool = its_builds.tool(row.name, replace(program_of(cell), module=f"{TOOLS}.saved"))
        try:
            if error := built.get("error"):
                raise CellFailed(error)
            save(own, row, *_files_of(row, its_builds, built["setup"]), built["setup"], tool, log)
            tool.run({"saved": str(own.absolute())}, log)
        except OSError as error:
            outcome, words = "unconfirmed", f"it cannot be saved ({describe_error(error)})"
        except CellFailed as fault:
            what = (
                "its script fails on its own"
                if (own / "serve.py").exists()
                else "it cannot be saved"
            )
            outcome, words = "unconfirmed", f"{what}: {fault} (log: {log})"
        else:
            outcome, words = "note", f"{row.label} is in {own}. Try it: python {own / 'serve.py'}"
        checks.append(Check(name, "save", outcome, words))
    return checks


def _files_of(row: Row, builds: Builds, setup: Json) -> tuple[dict[str, Path], dict[str, str]]:
    """By their names in the saved folder; and the names that its script's variables get."""
    served, kind = Path(setup["served"]), builds.model["kind"]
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
    if builds.model["image_size"]:  # it would make images of another size than was timed
        own.pop("model/preprocessor_config.json", None)
    return own, paths


def _code(home: Path, label: str, root: Path) -> dict[str, Path]:
    """Where Python finds it from `root`, or else by its own name."""
    name = Path("model", home.relative_to(root) if home.is_relative_to(root) else Path(label).name)
    if home.is_file():
        return {str(name): home}
    return _within(str(name), home, [*home.rglob("*.py"), *home.rglob("*.so")])


def _within(name: str, folder: Path, own: list[Path]) -> dict[str, Path]:
    return {f"{name}/{file.relative_to(folder)}": file for file in own}
