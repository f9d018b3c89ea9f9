"""A diagnosis in words, for the terminal and the page."""

import math

from cellbench.suite import describe_figure, describe_quantity
from cellbench.suites.training.diagnosis import CORES, Diagnosis, Tuning
from cellbench.suites.training.rows import LOADER, STEP, TOGETHER

_MOST_STAGES = 6
_LEAST_SHARE = 0.01


def headline(found: Diagnosis) -> str:
    share, low, high = found.share
    interval = "" if math.isnan(low) else f" ({low:.0%} to {high:.0%})"
    return (
        f"Training runs at {share:.0%} of what the model could do{interval}. "
        f"It waits for the loader {found.wait:.0%} of the time."
    )


def cause(found: Diagnosis) -> str:
    if found.bound == CORES:
        return (
            "The loader and the model fight for cores: each is faster alone. The loader keeps "
            f"{found.cores_for(LOADER):.1f} of the {found.first.spec.hardware['cores']} cores busy."
        )
    if found.is_fed:
        return "The model is the limit: a faster loader would gain little."
    if found.bound == STEP:
        return (
            "The model is the limit, since it seldom waits. It ran faster on batches in memory, "
            "which may be the machine's drift."
        )
    if found.loads_in_turn:
        return (
            "The loader is the limit: it has no workers, so the model stands still while it loads."
        )
    if found.rate(LOADER) > found.rate(STEP):
        return (
            "The loader is the limit: its workers are fast enough alone, but its batches come late."
        )
    return "The loader is the limit: its workers do not keep up."


def rates(found: Diagnosis) -> str:
    together, step, loader = (describe_figure(found.rate(row)) for row in (TOGETHER, STEP, LOADER))
    return (
        f"Together: {together} {found.first.counts}/s. The model alone: {step}. "
        f"The loader alone: {loader}."
    )


def starts(found: Diagnosis) -> str:
    first_ms, stall_ms = (
        found.median(TOGETHER, m) for m in ("first_batch_time", "epoch_start_time")
    )
    text = f"The first batch comes after {describe_figure(first_ms and first_ms / 1e3)} s."
    if stall_ms is None:
        return f"{text} The stall at an epoch's start is missing: no second epoch could be started."
    text += f" Each epoch's start loses {describe_quantity(round(stall_ms), 'ms')}"
    whole, steady = (found.median(TOGETHER, m) for m in ("epoch_throughput", "throughput"))
    return (
        f"{text}, {max(0, 1 - whole / steady):.0%} of the epoch."
        if whole and steady
        else f"{text}."
    )


def shown_stages(found: Diagnosis) -> dict[str, float]:
    stages = list(found.stages.items())
    shown = {name: share for name, share in stages[:_MOST_STAGES] if share >= _LEAST_SHARE}
    rest = sum(share for name, share in stages if name not in shown)
    return shown | ({"the rest": rest} if rest >= _LEAST_SHARE else {})


def stages(found: Diagnosis) -> str:
    if not (shown := shown_stages(found)):
        return f"Where a sample's time goes is missing: {found.why_no_stages}."
    return f"A sample's time: {', '.join(f'{name} {share:.0%}' for name, share in shown.items())}."


def next_step(found: Diagnosis) -> list[str]:
    if "settings" not in found.first.provenance["loader"]:
        return ["Only a torch DataLoader can be tuned."] if found.tuning else []
    if not found.tuning:
        return (
            [] if found.is_fed else ["To try other workers and threads, add --tune, or tune: true."]
        )
    return [_outcome(found.tuning), *(f"Refused: {why}." for why in found.tuning.objections)]


def code_to_paste(found: Diagnosis) -> list[str]:
    if not (found.tuning and found.tuning.advice):
        return []
    settings = dict(found.tuning.best)
    threads = settings.pop("threads", None)
    if not settings["num_workers"]:  # DataLoader refuses these without workers
        settings |= {"prefetch_factor": None, "persistent_workers": False}
    arguments = ", ".join(f"{key}={value}" for key, value in settings.items())
    return [
        f"DataLoader(..., {arguments})",
        *([f"torch.set_num_threads({threads})"] if threads else []),
    ]


def remarks(found: Diagnosis) -> list[str]:
    loader = found.first.provenance["loader"]
    workers = (
        f", with {loader['settings']['num_workers']} worker(s)" if "settings" in loader else ""
    )
    notes = dict.fromkeys(note for record in found.records for note in record.notes)
    seeds = len(found.rows[TOGETHER])
    return [
        f"Measured on {loader['label']}{workers}; {seeds} seed(s).",
        *(f"Note: {n}." for n in notes),
    ]


def _outcome(tuning: Tuning) -> str:
    tried, gain = f"{len(tuning.trials)} other setting(s)", tuning.gain
    if not gain:
        return f"Nothing helps: of {tried}, none was shown to be faster."
    figures = (
        f"{gain.ratio:.2f}× as fast ({gain.low:.2f}–{gain.high:.2f}, {gain.seeds} fresh seeds)"
    )
    if not gain.is_shown:
        return f"Nothing is shown to help: the best of {tried} ran {figures}, which may be noise."
    memory = "Their memory is missing"
    if (added := tuning.added_mib) is not None:
        memory = f"They take {abs(added):,.0f} MiB {'more' if added >= 0 else 'less'} memory"
    return f"These settings make it {figures}. {memory}:"
