"""Plans the preflight of some rows, starts each backend once, and gathers the findings."""

import base64
import io
import itertools
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
from PIL import Image

from cellbench.core.errors import say
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import RunSteps
from cellbench.core.spec import Json
from cellbench.meters.cores import core_count
from cellbench.meters.memory import available_mib
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import ImageFile, reading_order
from cellbench.suites.augment.decoders.table import OWN
from cellbench.suites.augment.implementations import Loader
from cellbench.suites.augment.preflight import reading, same_work
from cellbench.suites.augment.preflight.clip_rules import can_tell_frames, clip_rules
from cellbench.suites.augment.preflight.mixing_rules import mixing_rules
from cellbench.suites.augment.preflight.pictures import NUMBERED, Gallery
from cellbench.suites.augment.preflight.probes import Prober
from cellbench.suites.augment.preflight.signatures import Levels
from cellbench.suites.augment.preflight.trials import Check, Rule, Trial

_PREVIEW_PIXELS = 128
_STILL_FRAMES = 2
_REDUCED_FILES = 12
_ROW_MIB = 2000


class _TrialFailed(Exception):
    """A trial gave no output to judge."""


def preflight_rows(
    contexts: Mapping[RowName, Context],
    rows: Mapping[str, Loader],
    references: list[str],
    files: list[ImageFile],
    run_steps: RunSteps,
) -> dict[RowName, Finding]:
    with tempfile.TemporaryDirectory() as folder:
        preflight = _Preflight(rows, references, Path(folder), next(iter(contexts.values())), files)
        # Batches come before trials, so that no worker is forked after a library has done work.
        for (name, _), context in contexts.items():
            preflight.add_batch(name, context)
        for (name, _), context in contexts.items():
            preflight.add_decodes(name, context)
        for (name, _), context in contexts.items():
            preflight.add_trials(name, context)
        preflight.run(run_steps)
        for (name, _), context in contexts.items():
            preflight.move_to_own_files(name, context)
        preflight.run(run_steps)
        return {row: preflight.finding(row[0], context) for row, context in contexts.items()}


class _Preflight:
    def __init__(
        self,
        rows: Mapping[str, Loader],
        references: list[str],
        folder: Path,
        any_context: Context,
        files: list[ImageFile],
    ) -> None:
        self._loaders, self._folder = rows, folder
        self._references = {name: library for name in references if (library := rows[name].library)}
        self._files = files
        room = min(core_count(), available_mib() // _ROW_MIB) if any_context.device == "cpu" else 1
        self._most_at_once = max(1, int(room))
        self._plain = {name: replace(row, decoder=OWN) for name, row in rows.items()}
        self._gallery = Gallery(folder, any_context, [file for file in files if file.path])
        self._bound: set[RowName] = set()  # functions that take only the user's own files
        self._steps: dict[str, dict[str, Json]] = defaultdict(dict)  # by row, then by key
        self._outcomes: dict[str, dict[str, Json]] = defaultdict(dict)

    def add_batch(self, name: str, context: Context) -> None:
        for workers in reading.worker_counts(context) if context.stream else ():
            whole = replace(context, workers=workers, stream=reading.one_epoch(context.stream))
            self._steps[name][f"epoch {workers}"] = _step(whole, [], None, "epoch")
        chosen = reading_order(self._files, context.seed, context.batch)
        stream = context.stream and {**context.stream, "stops": []}
        step = _step(replace(context, workers=min(context.workers, 1), stream=stream), chosen, None)
        self._steps[name][context.recipe.name] = step

    def add_decodes(self, name: str, context: Context) -> None:
        for key, (file, decoder) in self._decodes(name, context).items():
            step = _step(
                replace(context, decoder=decoder),
                [file],
                self._folder / f"{name}-{key}.npy",
                "decode",
            )
            self._steps[name][key] = step

    def _decodes(self, name: str, context: Context) -> dict[str, tuple[ImageFile, str]]:
        """Each file with its decoder. A reduced one is also tried at its full size."""
        if not self._loaders[name].takes_decoders:
            return {}
        whole = context.decoder.removesuffix("_reduced")
        found = {
            f"whole {at}": (f, whole) for at, f in enumerate(reading.one_of_each_kind(self._files))
        }
        if whole != context.decoder:
            some = [file for file in self._files if file.path][:_REDUCED_FILES]
            found |= {f"full {at}": (file, whole) for at, file in enumerate(some)}
            found |= {
                f"{context.recipe.name} {at}": (f, context.decoder) for at, f in enumerate(some)
            }
        return found

    def _decoded(self, name: str, key: str) -> Levels:
        if error := self._outcomes[name][key].get("error"):
            path = self._steps[name][key]["files"][0]["path"]
            raise _TrialFailed(f"{name} failed to decode {path}: {error}")
        pixels: Levels = np.load(self._folder / f"{name}-{key}.npy")
        return pixels

    def _reading(self, name: str, context: Context, gate: Json) -> Json:
        """The same_work gate, with what the decoder does to the user's own files."""
        distances = []
        for key, (file, _) in self._decodes(name, context).items():
            kind, _, at = key.partition(" ")
            if kind == "whole" and (
                fault := reading.decoding_fault(file, self._decoded(name, key))
            ):
                return same_work.gate("different", fault)
            if kind == "full":
                reduced = self._decoded(name, f"{context.recipe.name} {at}")
                distances.append(reading.reduced_levels(reduced, self._decoded(name, key), context))
        if not distances or gate["passed"] is False:
            return gate
        return same_work.gate(
            "reduced",
            f"it decodes at a reduced size, and its pixels are {np.mean(distances):.2f} of 255 "
            f"from a full decode's, at the output's size, on {len(distances)} of the files",
        )

    def _every_sample(self, name: str, context: Context) -> dict[str, Json]:
        if not context.stream:
            return {}
        outcomes = {n: self._outcomes[name][f"epoch {n}"] for n in reading.worker_counts(context)}
        if errors := [one["error"] for one in outcomes.values() if "error" in one]:
            return {"every_sample": {"passed": False, "detail": f"an epoch failed: {errors[0]}"}}
        marks = {workers: one["marks"] for workers, one in outcomes.items()}
        return {"every_sample": reading.every_sample_gate(marks, context.stream, self._files)}

    def add_trials(self, name: str, context: Context) -> None:
        for trial in (self._preview(name, context), *(r.trial for r in self._rules(name, context))):
            self._add_trial(name, trial, context)
        for check in self._checks(name, context):
            references = same_work.references_for(
                check, self._loaders[name].library, self._references
            )
            for probe in check.probes:
                self._add_trial(name, probe.trial, context)
                trials = itertools.chain(probe.expected, *probe.omissions.values())
                for reference, trial in itertools.product(references, trials):
                    self._add_trial(reference, trial, context)

        for trial in self._draws(name, context):
            references = same_work.references_for(
                Check(trial.recipe.stages, []), None, self._references
            )
            for row in (name, *references[:1]) if references else ():
                self._add_trial(row, trial, context)

    def move_to_own_files(self, name: str, context: Context) -> None:
        """A function that has read the user's files, but fails on the gate's picture."""
        outcomes = self._outcomes[name]
        has_failed = "error" in outcomes[self._preview(name, context).key]
        is_users = not self._loaders[name].library
        if is_users and has_failed and "error" not in outcomes[context.recipe.name]:
            self._bound.add((name, context.recipe.name))
            self.add_trials(name, context)

    def run(self, run_steps: RunSteps) -> None:
        """The steps that have not been tried. A user's loaders may share a port or a file."""

        def try_row(name: str) -> None:
            row, done = self._loaders[name], self._outcomes[name]
            if steps := {key: one for key, one in self._steps[name].items() if key not in done}:
                say(f"Preflight: trying {name}")
                program = replace(row.program(()), module=f"{__package__}.process")
                found = run_steps(name, program, {"backend": row.backend_json()}, [*steps.values()])
                done.update(zip(steps, found, strict=True))

        libraries = [name for name in self._steps if self._loaders[name].library]
        with ThreadPool(self._most_at_once) as pool:
            pool.map(try_row, libraries, chunksize=1)
        for name in (name for name in self._steps if name not in libraries):
            try_row(name)

    def finding(self, name: str, context: Context) -> Finding:
        batch = self._outcomes[name][context.recipe.name]
        shape = batch.get("shape", {"passed": None, "detail": "no batch came"})
        if not shape["passed"]:
            unassessed = same_work.gate("not assessed", "it gave no good batch")
            return Finding({"shape": shape, "same_work": unassessed}, batch.get("error"), None)
        try:
            gate = self._reading(name, context, self._same_work(name, context))
            preview = _thumbnail(self._output(name, self._preview(name, context)))
        except _TrialFailed as error:
            unassessed = same_work.gate("not assessed", str(error))
            return Finding({"shape": shape, "same_work": unassessed}, str(error), None)
        gates = {"shape": shape, "same_work": gate, **self._every_sample(name, context)}
        return Finding(gates, None, preview)

    def _same_work(self, name: str, context: Context) -> Json:
        library = self._loaders[name].library
        faults = (rule.fault(self._output(name, rule.trial)) for rule in self._rules(name, context))
        if fault := next(filter(None, faults), None):
            return same_work.gate("different", fault)

        def images(row: str, trial: Trial) -> Levels:
            output = self._output(row, trial)
            return output[:, 0] if context.frames else output  # a rule has shown its frames alike

        evidence = same_work.Evidence(
            self._references,
            partial(images, name),
            images,
            lambda picture: self._gallery.pixels(picture).astype(np.int16),
        )
        if draws := self._draws(name, context):
            return same_work.judge_draws(draws, evidence)
        gate = same_work.judge(self._checks(name, context), library, evidence)
        if context.frames and gate["passed"] and not (library or can_tell_frames(context)):
            return same_work.gate("not assessed", "this recipe hides which frames it picks")
        return gate

    def _rules(self, name: str, context: Context) -> list[Rule]:
        is_library = bool(self._loaders[name].library)
        has_rules = context.frames and not self._prober(name, context).own_files
        if context.recipe.batch_stages:
            return mixing_rules(context, self._gallery)
        return clip_rules(context, self._gallery, is_library=is_library) if has_rules else []

    def _prober(self, name: str, context: Context) -> Prober:
        return Prober(context, (name, context.recipe.name) in self._bound)

    def _draws(self, name: str, context: Context) -> list[Trial]:
        return [] if self._loaders[name].library else self._prober(name, context).user_draws()

    def _checks(self, name: str, context: Context) -> list[Check]:
        prober = self._prober(name, context)
        return prober.library_checks() if self._loaders[name].library else prober.user_checks()

    def _preview(self, name: str, context: Context) -> Trial:
        return self._prober(name, context).preview(can_pin=bool(self._loaders[name].library))

    def _add_trial(self, name: str, trial: Trial, context: Context) -> None:
        if trial.key in self._steps[name]:
            return
        file, other = (self._gallery.file(one or trial.picture) for one in (None, trial.other))
        # The operations are tried with the library's own decoder, which reads the gate's pictures.
        stand_in = self._plain[name].own_decoder
        context = replace(context, width=trial.width, stream={}, decoder=OWN, own_decoder=stand_in)
        context = replace(
            context, recipe=trial.recipe, size=trial.size, batch=trial.copies, kinds=[file.kind]
        )
        # A user's function may count on being in a worker. A library has too many trials for that.
        context = replace(
            context, workers=0 if self._loaders[name].library else min(context.workers, 1)
        )
        if context.frames and self._loaders[name].library and trial.picture.source != NUMBERED:
            context = replace(context, frames=_STILL_FRAMES)
        step = _step(
            context, ([file, other] * trial.copies)[: trial.copies], self._path(name, trial)
        )
        self._steps[name][trial.key] = step

    def _output(self, name: str, trial: Trial) -> Levels:
        outcome = self._outcomes[name][trial.key]
        if not self._path(name, trial).exists():
            fault = outcome.get("error") or outcome["shape"]["detail"]
            raise _TrialFailed(f"{name} failed on the gate's photograph: {fault}")
        levels: Levels = np.load(self._path(name, trial))
        return levels

    def _path(self, name: str, trial: Trial) -> Path:
        return self._folder / f"{name}-{trial.key}.npy"


def _step(
    context: Context, files: Sequence[ImageFile], output: Path | None, kind: str = "batch"
) -> Json:
    return {
        "kind": kind,
        "group": [stage.name for stage in context.recipe.stages],
        "context": asdict(context),
        "files": [vars(file) for file in files],
        "output": output and str(output),
    }


def _thumbnail(levels: Levels) -> str:
    """The middle frame or slice, and the first three bands."""
    while levels.ndim > 3:
        levels = levels[len(levels) // 2]
    colours = levels[..., :3] if levels.shape[-1] >= 3 else levels[..., 0]
    image = Image.fromarray(colours.clip(0, 255).astype(np.uint8))
    encoded = io.BytesIO()
    image.resize((_PREVIEW_PIXELS, _PREVIEW_PIXELS)).save(encoded, "JPEG", quality=80)
    return base64.b64encode(encoded.getvalue()).decode()
