"""The measuring process of a quality cell: one engine trains, and the scorer grades it."""

import csv
import json
import shlex
import subprocess
import tempfile
from pathlib import Path

from cellbench.core.spec import Json, hash_file
from cellbench.suites.models.architecture import parameter_count
from cellbench.suites.models.external.protocol import check_end, check_told, read_number
from cellbench.suites.models.studies.application import untuned_variables
from cellbench.suites.models.studies.training import train
from cellbench.worker.channel import CellFailed, Reporter


def main(assignment: Json, reporter: Reporter) -> Json:
    path, kind = Path(assignment["manifest"]), assignment["kind"]
    manifest = json.loads(path.read_bytes())
    asked = {
        "model": kind,
        **{key: assignment[key] for key in ("seed", "epochs", "device", "precision")},
        **{f"{part}_samples": manifest[part]["x"]["shape"][0] for part in ("train", "test")},
        "parameters": parameter_count(kind, manifest["profile"]),
    }
    reporter.imports_done()
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder)
        reporter.window_opened()
        if assignment["binary"]:
            _run_driver(assignment, out)
        else:
            train(assignment, manifest, asked, out)
        reporter.window_closed()
        _check_tensors(path, manifest)
        _check_account(out / "driver.json", asked)
        losses = _read_history(out / "history.csv", assignment["epochs"])
        grades = _score(assignment["scorer_python"], path, out / "predictions.bin")
    unverified = ["that it trains as told, and never reads the held-out labels"]
    return {
        "metrics": {assignment["score"]: grades.pop("score")},
        "samples": {"losses": losses, **grades},
        "gates": {"parity": {"passed": None, "detail": "close means do not prove parity"}},
        "notes": ["its predictions are all the same"] if grades["is_constant"] else [],
        "provenance": {"unverified": unverified} if assignment["binary"] else {},
    }


def _run_driver(assignment: Json, out: Path) -> None:
    keys = ("epochs", "batch", "seed", "device", "precision", "rate")
    command = [assignment["binary"], assignment["manifest"], str(out)]
    command += [str(assignment[key]) for key in keys]
    print(shlex.join(command))
    done = subprocess.run(
        command,
        env=untuned_variables() | assignment["env"],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    )
    print(done.stdout)
    check_end(done.returncode, {}, done.stdout[-(2**16) :])


def _check_tensors(path: Path, manifest: Json) -> None:
    for tensor in (*manifest["train"].values(), *manifest["test"].values()):
        if hash_file(path.with_name(tensor["file"])) != tensor["sha256"]:
            raise CellFailed(f"{path.with_name(tensor['file'])} changed during the run")


def _check_account(path: Path, asked: Json) -> None:
    try:
        told = dict(json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise CellFailed(f"the driver left no JSON object in {path.name}") from None
    check_told(told, asked, path.name)


def _read_history(path: Path, epochs: int) -> list[float]:
    """Its first column that is named as a loss, or else its last."""
    lines = path.read_text("utf-8-sig", "replace").splitlines() if path.is_file() else []
    heading, *rows = list(filter(None, csv.reader(lines))) or [[]]
    at = next((at for at, name in enumerate(heading) if "loss" in name.lower()), len(heading) - 1)
    losses = [read_number(row[at]) for row in rows if at < len(row)]
    finite = [loss for loss in losses if loss is not None]
    if len(finite) != epochs or len(rows) != epochs:
        raise CellFailed(
            f"{path.name} must have a heading and a finite loss for each of {epochs} epoch(s), "
            f"and has {len(finite)} in {len(rows)} row(s)"
        )
    return finite


def _score(python: str, manifest: Path, predictions: Path) -> Json:
    command = [python, "-P", Path(__file__).with_name("scorer.py"), manifest, predictions]
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or "the scorer was killed"
        raise CellFailed(f"its predictions were refused: {cause}")
    return dict(json.loads(done.stdout))
