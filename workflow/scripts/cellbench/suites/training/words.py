"""A diagnosis in words, for the terminal and the page."""

import math

from cellbench.suite import describe_figure, describe_quantity
from cellbench.suites.training.diagnosis import CORES, Diagnosis
from cellbench.suites.training.rows import LOADER, STEP, TOGETHER
from cellbench.suites.training.trials import can_tune

_MOST_STAGES = 6
_LEAST_SHARE = 0.01
_MOST_RANKS = 8
ROW_WORDS = {TOGETHER: "Together", STEP: "The model alone", LOADER: "The loader alone"}


def headline(found: Diagnosis) -> str:
    if not found.share:
        wait = f" It waits on a queue {found.wait:.0%} of the time." * (found.wait >= _LEAST_SHARE)
        return f"Training runs at {_rate(found, TOGETHER)} steps/s, with no DataLoader.{wait}"
    (share, low, high), who = found.share, "A rank" if found.ranks[1:] else "It"
    interval = "" if math.isnan(low) else f" ({low:.0%} to {high:.0%})"
    return (
        f"Training runs at {share:.0%} of what the model could do{interval}. "
        f"{who} waits for the loader {found.wait:.0%} of the time."
    )


def cause(found: Diagnosis) -> str:
    if found.bound == CORES:
        return (
            "The loader and the model fight for cores: each is faster alone. The loader keeps "
            f"{found.cores_for(LOADER):.1f} of the {found.first.spec.hardware['cores']} cores busy."
        )
    if found.bound == LOADER:
        return f"The loader is the limit: {_why_it_is_late(found)}."
    if not found.share:
        largest = (f"The largest part of a step is {name}." for name in found.stages)
        return next(largest, "Its own code may load, so the model alone is not known.")
    if found.is_fed:
        return "The model is the limit: a faster loader would gain little."
    return "The model is the limit, since it seldom waits, though it is faster while nothing loads."


def _why_it_is_late(found: Diagnosis) -> str:
    if not found.share:
        return "what fills the queue does not keep up"
    if found.loader.get("steps_in_an_epoch") == 1 and found.loader["batches_in_an_epoch"] == 1:
        return (
            "it is started anew for each batch, as by next(iter(loader)). Make its iterator once, "
            "outside the loop"
        )
    if found.loses_most_to_starts:
        is_kept = found.loader.get("settings", {}).get("persistent_workers", True)
        remedy = ". Keep its workers, with persistent_workers=True" * (
            not is_kept and not found.loads_in_turn
        )
        return f"most of the wait is at the start of each epoch{remedy}"
    if found.loads_in_turn:
        return "it has no workers, so the model stands still while it loads"
    if found.rate(LOADER) > found.rate(STEP):
        return "its workers are fast enough alone, but its batches come late"
    return "its workers do not keep up"


def details(found: Diagnosis, *, with_rates: bool = True) -> list[str]:
    shows_rates = with_rates or len(found.rated_rows) < len(ROW_WORDS)  # they say why one lacks
    return [*_ranks(found), *_rates(found) * shows_rates, _starts(found)]


def _rate(found: Diagnosis, row: str) -> str:
    return (
        describe_figure(rate)
        if (rate := found.rate(row))
        else f"missing, as {found.why_missing(row)}"
    )


def _rates(found: Diagnosis) -> list[str]:
    text = (
        f"Together: {_rate(found, TOGETHER)} {found.first.counts}/s. The model alone: "
        f"{_rate(found, STEP)}. The loader alone: {_rate(found, LOADER)}."
    )
    return [text] if found.share else []


def _ranks(found: Diagnosis) -> list[str]:
    if not found.ranks[1:]:
        return []
    shown = sorted(found.ranks, key=lambda one: -one["late_ms"])[:_MOST_RANKS]
    each = "; ".join(
        f"rank {one['rank']} waits {one['wait']:.0%} and is {one['late_ms']:.0f} ms late"
        for one in sorted(shown, key=lambda one: one["rank"])
    )
    lost = f"{found.sample('late_share'):.0%} of the time is lost to the slowest rank"
    verdict = f"No rank is a straggler: {lost}."
    if late := found.straggler:
        part = "loader" if late["cause"] == LOADER else "compute"
        verdict = f"Rank {late['rank']} is a straggler, and its {part} is late: {lost}."
    return [verdict, f"Of {len(found.ranks)} ranks, in each step: {each}."]


def _starts(found: Diagnosis) -> str:
    first_ms, stall_ms = (
        found.median(TOGETHER, m) for m in ("first_batch_time", "epoch_start_time")
    )
    text = f"Training begins after about {describe_figure(first_ms and first_ms / 1e3, 2)} s."
    if not found.share:
        return text
    if stall_ms is None:
        return f"{text} The stall at an epoch's start is missing: no second epoch could be started."
    text += f" Each epoch's start loses {describe_quantity(round(stall_ms), 'ms')}"
    if not found.median(TOGETHER, "epoch_throughput"):
        return f"{text}. An epoch's length is not known, so that is in no rate."
    return f"{text}, {found.start_share:.0%} of the epoch."


def missing_memory(found: Diagnosis) -> list[str]:
    names = ("peak_host_memory", *["peak_gpu_memory"] * (found.first.spec.work["device"] == "cuda"))
    whys = (r.metrics.get(name, {}).get("missing") for r in found.records for name in names)
    return [f"Missing memory: {why}." for why in dict.fromkeys(whys) if why]


def whose_time(found: Diagnosis) -> str:
    return "sample" if found.share else "step"


def shown_stages(found: Diagnosis) -> dict[str, float]:
    stages = list(found.stages.items())
    shown = {name: share for name, share in stages[:_MOST_STAGES] if share >= _LEAST_SHARE}
    rest = sum(share for name, share in stages if name not in shown)
    return shown | ({"the rest": rest} if rest >= _LEAST_SHARE else {})


def stages(found: Diagnosis) -> str:
    if not (shown := shown_stages(found)):
        return f"Where a {whose_time(found)}'s time goes is missing: {found.why_no_stages}."
    parts = ", ".join(f"{name} {share:.0%}" for name, share in shown.items())
    return f"A {whose_time(found)}'s time: {parts}."


def remarks(found: Diagnosis) -> list[str]:
    loader, lines = found.loader, []
    if loader:
        workers = (
            f", with {own['num_workers']} worker(s)" if (own := loader.get("settings")) else ""
        )
        others = " and ".join(found.first.provenance.get("other_loaders", ()))
        lines.append(
            f"Samples are those of {loader['label']}{workers}."
            + f" The wait is also for {others}." * bool(others)
        )
    if found.sample("between_seconds") > _LEAST_SHARE * sum(
        found.first.samples.get("round_seconds", [0])
    ):
        lines.append("Validation and other time between epochs is in no rate.")
    if (
        found.first.spec.work["device"] == "cuda"
        and found.share
        and found.wait > 1.05 - found.share[0]
    ):
        lines.append("The GPU works on during a part of the wait, so less time than that is lost.")
    if found.share and found.share[1] > 1:
        lines.append(
            "The model was slower alone, as when its memory lies otherwise. Go by the wait."
        )
    notes = dict.fromkeys(note for record in found.records for note in record.notes)
    return [*lines, *(f"Note: {note}." for note in notes)]


def next_step(found: Diagnosis) -> list[str]:
    if found.tuning:
        return found.tuning.describe()
    what = "compiling, bf16 and other remedies" if found.is_fed else "other workers and threads"
    return [f"To try {what}, add --tune, or tune: true."] if can_tune(found.first) else []


def code_to_paste(found: Diagnosis) -> list[str]:
    return [*advice["lines"]] if (advice := found.tuning and found.tuning.advice) else []
