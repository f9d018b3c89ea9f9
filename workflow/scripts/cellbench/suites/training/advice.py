"""What the trials of a recipe have shown, and the lines that it advises."""

from dataclasses import dataclass, replace

from cellbench.suite import FamilyResults, Json, Record, describe_figure
from cellbench.suites.training import tuning
from cellbench.suites.training.remedies import AUTOCAST, COMPILE, REMEDIES, lines_of
from cellbench.suites.training.rows import TOGETHER, name_of, settings_in
from cellbench.suites.training.trials import (
    MOST_LOSS_GAP,
    can_tune,
    loss_gaps,
    median_reading,
    objection,
    remedies_of,
    settings_of,
    speed,
)
from cellbench.suites.training.tuning import Gain

_MEMORIES = {"added_mib": "peak_host_memory", "added_gpu_mib": "peak_gpu_memory"}


@dataclass(frozen=True)
class Tuning:
    plain: Record
    trials: list[Record]
    remedies: dict[str, str]  # how each that applies went by itself
    best: Record | None
    pairs: list[tuple[Record, Record]]  # the best and the script's own, on fresh seeds

    @property
    def gain(self) -> Gain | None:
        return tuning.gain_of(self.pairs)

    @property
    def changes(self) -> Json:
        """The settings that differ from the script's. With any of the loader's, its workers."""
        own, best = settings_of(self.plain), settings_of(self.best or self.plain)
        changed = {key: value for key, value in best.items() if value != own.get(key)}
        has_loader = changed.keys() - {"threads", *REMEDIES}
        return ({"num_workers": best["num_workers"]} if has_loader else {}) | changed

    @property
    def advice(self) -> Json | None:
        if not ((gain := self.gain) and gain.is_shown):
            return None
        found = {"settings": self.changes, "gain": gain.ratio, "low": gain.low, "high": gain.high}
        for key, metric in _MEMORIES.items():
            after, before = (median_reading([p[at] for p in self.pairs], metric) for at in (0, 1))
            found[key] = None if after is None or before is None else after - before
        if self.best and remedies_of(self.best):
            found["loss_gap"] = max(gap or 0 for gap in loss_gaps(self.best, self.trials))
        if COMPILE in self.changes:  # later starts find the compiler's cache
            compiling = (one for one in self.trials if COMPILE in remedies_of(one))
            seconds = max(one.samples["settling_seconds"] for one in compiling)
            found |= {"compile_seconds": seconds, "payback_seconds": seconds / (1 - 1 / gain.ratio)}
        return found | {"lines": self._lines()}

    @property
    def confirmations(self) -> list[tuple[str, float, Record]]:
        return [(f"Seed {a.cell.seed}", speed(a) / speed(b), a) for a, b in self.pairs]

    @property
    def tried(self) -> list[tuple[str, float, Record]]:
        ratios = ((one, speed(one) / speed(self.plain)) for one in self.trials)
        return [
            (one.cell.implementation + ", refused" * bool(objection(one, self.trials)), ratio, one)
            for one, ratio in ratios
        ]

    def describe(self) -> list[str]:
        """The last sentence leads to the lines, if there are any."""
        if not can_tune(self.plain):
            return ["Only training in torch can be tuned."]
        each = "; ".join(f"{name} {outcome}" for name, outcome in self.remedies.items())
        whys = dict.fromkeys(filter(None, (objection(one, self.trials) for one in self.trials)))
        tried = [f"Each remedy by itself, in one start: {each}."] if each else []
        return [*tried, *(f"Refused: {why}." for why in whys), *self._outcome()]

    def _outcome(self) -> list[str]:
        count = sum(settings_of(one) != settings_of(self.plain) for one in self.trials)
        tried = f"{count} other setting(s)"
        if not (gain := self.gain):
            return [f"Nothing helps: of {tried}, none was shown to be faster."]
        figures = (
            f"{gain.ratio:.2f}× as fast ({gain.low:.2f}–{gain.high:.2f}, {gain.seeds} fresh seeds)"
        )
        if not (advice := self.advice):
            return [
                f"Nothing is shown to help: the best of {tried} ran {figures}, which may be noise."
            ]
        sizes = [
            f"{abs(mib):,.0f} MiB {'more' if mib > 0 else 'less'} {name}"
            if abs(mib) >= 1
            else f"no more {name}"
            for key, name in zip(_MEMORIES, ("memory", "GPU memory"), strict=True)
            if (mib := advice[key]) is not None
        ]
        memory = f"They take {' and '.join(sizes)}" if sizes else "Their memory is missing"
        return [*self._costs(advice), f"These lines make it {figures}. {memory}:"]

    def _costs(self, advice: Json) -> list[str]:
        lines = []
        if "loss_gap" in advice:
            lines.append(
                f"From the same weights and batches, the first losses differ by "
                f"{advice['loss_gap']:.2%}; the limit is {MOST_LOSS_GAP:.0%}."
                + " bf16 changes the arithmetic, so check your final accuracy."
                * (AUTOCAST in self.changes)
            )
        if "compile_seconds" in advice:
            took, back = (
                describe_figure(advice[f"{k}_seconds"], 2) for k in ("compile", "payback")
            )
            lines.append(f"Compiling took {took} s, which {back} s of training pay back.")
        return lines

    def _lines(self) -> list[str]:
        settings = self.changes
        remedies = [name for name in REMEDIES if settings.pop(name, False)]
        lines = (
            [f"torch.set_num_threads({settings.pop('threads')})"] if "threads" in settings else []
        )
        if settings:
            if not settings["num_workers"]:  # DataLoader refuses these without workers
                settings |= {"prefetch_factor": None, "persistent_workers": False}
            arguments = ", ".join(f"{key}={value}" for key, value in settings.items())
            lines.insert(0, f"DataLoader(..., {arguments})")
        if self.best and remedies:
            models = " and ".join(self.best.samples["models"])
            lines.append(
                "# Just before the loop" + f", where model is your {models}" * bool(models)
            )
        return lines + lines_of(remedies, self.plain.spec.work["device"])


def read_tuning(results: FamilyResults, plain: Record, seeds: list[int]) -> Tuning:
    alike = {
        (record.cell.implementation, record.cell.seed): record
        for record in results.records
        if record.spec.work == plain.spec.work and record.cell.batch == plain.cell.batch
    }
    trials = [one for (row, seed), one in alike.items() if settings_in(row) and seed == seeds[0]]
    best = tuning.best_trial(trials, plain) if trials else None
    name = best.cell.implementation if best else ""
    pairs = [
        (alike[name, seed], alike[TOGETHER, seed])
        for seed in tuning.fresh_seeds(seeds, len(trials))
        if {(name, seed), (TOGETHER, seed)} <= {*alike}
    ]
    return Tuning(plain, trials, _remedies(results, trials), best, pairs)


def _remedies(results: FamilyResults, trials: list[Record]) -> dict[str, str]:
    by_name = {one.cell.implementation: one for one in trials}
    for reference in (one for one in trials if not remedies_of(one)):
        outcomes = {}
        for remedy in reference.samples.get("remedies", ()):
            name = name_of(settings_of(reference) | {remedy: True})
            if trial := by_name.get(name):
                outcomes[remedy] = f"{speed(trial) / speed(reference):.2f}×"
            elif why := results.store.last_failure(replace(reference.cell, implementation=name)):
                outcomes[remedy] = f"failed ({why.removesuffix('. The log has its output')})"
        if outcomes:
            untried = "was not tried, as tune_seconds were spent"
            return {name: outcomes.get(name, untried) for name in reference.samples["remedies"]}
    return {}
