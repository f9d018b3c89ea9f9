"""Plans the preflight of some pairs, starts each backend once, and gathers the findings."""

import base64
import io
import itertools
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from cellbench.core.preflight import Finding, PairName
from cellbench.core.program import RunSteps
from cellbench.core.spec import Json
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile, reading_order
from cellbench.suites.augment.implementations import Row
from cellbench.suites.augment.preflight import same_work
from cellbench.suites.augment.preflight.probes import (
    Check,
    Trial,
    library_checks,
    preview_trial,
    user_checks,
)
from cellbench.suites.augment.preflight.signatures import Levels

_PREVIEW_PIXELS = 128


class _TrialFailed(Exception):
    """A trial gave no output to judge."""


def preflight_pairs(
    contexts: Mapping[PairName, Context],
    rows: Mapping[str, Row],
    references: list[str],
    files: list[ImageFile],
    run_steps: RunSteps,
) -> dict[PairName, Finding]:
    with tempfile.TemporaryDirectory() as folder:
        preflight = _Preflight(rows, references, Path(folder))
        # Batches come before trials, so that no worker is forked after a library has done work.
        for (name, _), context in contexts.items():
            preflight.add_batch(name, context, files)
        for (name, _), context in contexts.items():
            preflight.add_trials(name, context)
        preflight.run(run_steps)
        return {pair: preflight.finding(pair[0], context) for pair, context in contexts.items()}


class _Preflight:
    def __init__(self, rows: Mapping[str, Row], references: list[str], folder: Path) -> None:
        self._references = references
        self._rows = rows
        self._folder = folder
        self._steps: dict[str, dict[str, Json]] = defaultdict(dict)  # by row, then by key
        self._outcomes: dict[str, dict[str, Json]] = {}

    def add_batch(self, name: str, context: Context, files: list[ImageFile]) -> None:
        chosen = reading_order(files, context.seed, context.batch)
        step = _step(replace(context, workers=min(context.workers, 1)), chosen, None)
        self._steps[name][context.recipe.name] = step

    def add_trials(self, name: str, context: Context) -> None:
        self._add_trial(name, self._preview(name, context), context)
        for check in self._checks(name, context):
            references = same_work.references_for(check, self._rows[name].library, self._references)
            for probe in check.probes:
                self._add_trial(name, probe.trial, context)
                trials = itertools.chain(probe.expected, *probe.omissions.values())
                for reference, trial in itertools.product(references, trials):
                    self._add_trial(reference, trial, context)

    def run(self, run_steps: RunSteps) -> None:
        for name, steps in self._steps.items():
            print(f"Preflight: trying {name}", file=sys.stderr, flush=True)
            row = self._rows[name]
            program = replace(row.program(Counter()), module=f"{__package__}.process")
            outcomes = run_steps(name, program, {"backend": row.backend_json()}, [*steps.values()])
            self._outcomes[name] = dict(zip(steps, outcomes, strict=True))

    def finding(self, name: str, context: Context) -> Finding:
        batch = self._outcomes[name][context.recipe.name]
        shape = batch.get("shape", {"passed": None, "detail": "no batch came"})
        if not shape["passed"]:
            unassessed = same_work.gate("not assessed", "it gave no good batch")
            return Finding({"shape": shape, "same_work": unassessed}, batch.get("error"), None)
        evidence = same_work.Evidence(
            self._references, partial(self._output, name), self._output, lambda picture: picture.pixels(self._folder)
        )
        try:
            gate = same_work.judge(self._checks(name, context), self._rows[name].library, evidence)
            preview = _thumbnail(self._output(name, self._preview(name, context))[0])
        except _TrialFailed as error:
            unassessed = same_work.gate("not assessed", str(error))
            return Finding({"shape": shape, "same_work": unassessed}, str(error), None)
        return Finding({"shape": shape, "same_work": gate}, None, preview)

    def _checks(self, name: str, context: Context) -> list[Check]:
        if self._rows[name].library:
            return library_checks(context.recipe)
        return user_checks(context.recipe, context.size)

    def _preview(self, name: str, context: Context) -> Trial:
        return preview_trial(context.recipe, context.size, can_pin=bool(self._rows[name].library))

    def _add_trial(self, name: str, trial: Trial, context: Context) -> None:
        # A user's function may count on being in a worker. A library has too many trials for that.
        workers = 0 if self._rows[name].library else min(context.workers, 1)
        context = replace(
            context, recipe=trial.recipe, size=trial.size, batch=trial.copies, workers=workers
        )
        files = [trial.picture.file(self._folder)] * trial.copies
        self._steps[name].setdefault(trial.key, _step(context, files, self._path(name, trial)))

    def _output(self, name: str, trial: Trial) -> Levels:
        outcome = self._outcomes[name][trial.key]
        if not self._path(name, trial).exists():
            fault = outcome.get("error") or outcome["shape"]["detail"]
            raise _TrialFailed(f"{name} failed on the gate's photograph: {fault}")
        levels: Levels = np.load(self._path(name, trial))
        return levels

    def _path(self, name: str, trial: Trial) -> Path:
        return self._folder / f"{name}-{trial.key}.npy"


def _step(context: Context, files: Sequence[ImageFile], output: Path | None) -> Json:
    return {
        "group": [stage.name for stage in context.recipe.stages],
        "context": asdict(context),
        "files": [vars(file) for file in files],
        "output": output and str(output),
    }


def _thumbnail(levels: Levels) -> str:
    image = Image.fromarray(levels.clip(0, 255).astype(np.uint8))
    encoded = io.BytesIO()
    image.resize((_PREVIEW_PIXELS, _PREVIEW_PIXELS)).save(encoded, "JPEG", quality=80)
    return base64.b64encode(encoded.getvalue()).decode()
