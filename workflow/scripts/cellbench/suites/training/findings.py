"""From what a start timed to the metrics of its cells. It needs only the standard library."""

import statistics
import time
from dataclasses import dataclass, field

from cellbench.suite import Json
from cellbench.suites.training.rows import LOADER, STEP, TOGETHER
from cellbench.suites.training.stretches import Round, Stretch
from cellbench.suites.training.tally import BATCHES, SAMPLES, Use

_NO_LOADER = "no DataLoader feeds its steps"
_SHARED_START = "its start also served other rows; ask for this one alone"
_LATE_SHARE, _LATE_SHARE_OF_EACH_ROUND = 0.1, 0.03
_MOST_AHEAD_MIB = 16  # that leave a peak of memory about as it is


@dataclass
class Timings:
    """All that one start of the script has shown. The lists are by rank."""

    started_unix: float
    rounds: list[Round]
    is_whole: bool  # whether they are whole epochs
    spare_steps: int  # of the window, beside the script's own that were timed
    settling: Stretch
    numbers: list[int]
    world: int
    facts: list[dict[str, Json]]  # by loader
    drained: list[Json] = field(default_factory=list)  # the loaders alone
    drained_cores: float = 0
    profile: Json = field(default_factory=dict)  # of the loaders, or with none, of the step
    conclusions: list[Json] = field(default_factory=list)

    @property
    def real(self) -> Stretch:
        return sum((one.real for one in self.rounds), Stretch())

    @property
    def scale(self) -> float:
        """Other nodes are taken to do as much as this one."""
        return max(1, self.world / len(self.numbers)) if self.real.main else 1


def as_findings(timings: Timings, assignments: list[Json]) -> Json:
    rows = {TOGETHER: _together, STEP: _step, LOADER: _loader}
    found = []
    for assignment in assignments:
        own = _shared(timings, assignment, is_shared=len(assignments) > 1)
        metrics, samples = rows[assignment["row"]](timings)
        if assignment["row"] == TOGETHER and not assignment["tuning"]:
            first_seconds = timings.conclusions[0]["first_unix"] - timings.started_unix
            metrics["first_batch_time"] = 1e3 * first_seconds
        found.append(
            own | {"metrics": own["metrics"] | metrics, "samples": own["samples"] | samples}
        )
    return {**found[0], "sharers": found[1:]}


def _shared(timings: Timings, assignment: Json, *, is_shared: bool) -> Json:
    real, end = timings.real, timings.conclusions[0]
    loaders = [timings.facts[real.tallies.index(real.lead)][key] for key in real.lead.drawn]
    metrics, reasons = {}, []
    is_ahead = max(one["ahead_bytes"] for one in timings.conclusions) > _MOST_AHEAD_MIB * 2**20
    if is_shared and (is_ahead or assignment["row"] != TOGETHER):
        metrics["peak_host_memory"] = _SHARED_START
    if is_shared and assignment["row"] != TOGETHER and assignment["device"] == "cuda":
        metrics |= dict.fromkeys(("peak_gpu_memory", "peak_device_memory_over_idle"), _SHARED_START)
    if is_shared or assignment["row"] != TOGETHER or real.between_seconds or timings.spare_steps:
        metrics["energy"] = "the window also holds steps that are not this row's"
    if assignment["device"] == "cuda" and not (end["uses_gpu"] or assignment["build"]):
        reasons.append("other device: the script did not use the GPU; set device: cpu")
    gates = [gate for one in timings.conclusions for gate in one.get("gates", {}).items()]
    return {
        "metrics": metrics,
        "samples": {"launch_seconds": time.time() - timings.started_unix, **end.get("trial", {})},
        "gates": dict(sorted(gates, key=lambda gate: not gate[1]["passed"])),
        "notes": _notes(timings, loaders),
        "reasons": reasons,
        "threads": assignment["thread_variables"],
        "provenance": {
            "loader": loaders[0] if loaders else {},
            "other_loaders": [one["label"] for one in loaders[1:]],
            "counts": real.unit,
            "torch_threads": end["threads"],
            "launch": timings.started_unix,
            "script_python": end["interpreter"]["executable"],
        },
    }


def _notes(timings: Timings, loaders: list[Json]) -> list[str]:
    notes = []
    if timings.real.unit == BATCHES:
        notes.append("its samples cannot be counted, so each rate counts batches")
    elif loaders and loaders[0]["counts_by_axis"]:
        notes.append("samples are counted along the first axis of each batch's arrays")
    if loaders and timings.conclusions[0]["is_paced"]:
        notes.append(
            f"no backward pass was seen, so {loaders[0]['label']} is taken to be for training"
        )
    if timings.world > len(timings.numbers):
        notes.append(
            f"only this node's {len(timings.numbers)} of the {timings.world} ranks are measured. "
            "The others are taken to train on as many samples, and they load in every row"
        )
    return notes


def _together(timings: Timings) -> tuple[Json, Json]:
    real, stalls = timings.real, _stalls(timings)
    added = [sum(one.added_seconds for one in own.values()) for own in stalls]  # by rank
    seconds, unit = real.seconds + max(added), real.unit
    waits = [
        (one.wait_seconds + own) / seconds for one, own in zip(real.tallies, added, strict=True)
    ]
    metrics: Json = {"throughput": timings.scale * real.count(unit) / seconds}
    metrics |= {"loader_wait": 100 * max(waits), **_epochs(timings, stalls, metrics["throughput"])}
    rounds = [
        (one.real.count(unit), one.real.seconds + max(added) * one.real.steps / real.steps)
        for one in timings.rounds
    ]
    settling = timings.settling
    return metrics, {
        **_counts(real, rounds, timings.scale),
        "own_loading_cores": sum(one.own_loading_seconds for one in real.tallies) / real.seconds,
        "start_share": max(sum(s.lost_seconds for s in own.values()) for own in stalls) / seconds,
        "is_whole": timings.is_whole,
        "between_seconds": real.between_seconds,
        "settling_seconds": max(0, settling.seconds - settling.steps * real.seconds / real.steps),
        **_ranks(timings, waits),
        **({} if real.main else {"profile": timings.profile}),
    }


@dataclass(frozen=True)
class _Stall:
    """What the start of a loader's epoch is waited for, beyond the usual."""

    seconds: float
    lost_seconds: float  # in the timed steps, over whole epochs
    added_seconds: float  # of those, what is worked out and was not met


def _stalls(timings: Timings) -> list[dict[str, _Stall]]:
    found = []
    for at, tally in enumerate(timings.real.tallies):
        apart = timings.drained[at].get("start_seconds", {}) if timings.drained else {}
        own = {
            key: _stall(use, apart.get(key), timings.facts[at][key])
            for key, use in tally.drawn.items()
        }
        found.append({key: stall for key, stall in own.items() if stall})
    return found


def _stall(use: Use, apart_seconds: float | None, facts: Json) -> _Stall | None:
    later_batches = use.batches - use.starts
    usual = (
        facts["burst"] * (use.seconds - use.start_seconds) / later_batches
        if later_batches > 0
        else 0
    )
    if use.starts:
        seconds = max(0, use.start_seconds / use.starts - usual)
        return _Stall(seconds, seconds * use.starts, 0)
    if apart_seconds is None:
        return None
    seconds, length = max(0, apart_seconds - usual), facts["batches_in_an_epoch"]
    added_seconds = seconds * use.batches / length if length else 0
    return _Stall(seconds, added_seconds, added_seconds)


def _epochs(timings: Timings, stalls: list[dict[str, _Stall]], rate: float) -> Json:
    real = timings.real
    at, key = real.tallies.index(real.lead), next(iter(real.lead.drawn), "")
    if not (stall := stalls[at].get(key)):
        why = "no second epoch could be started" if key else _NO_LOADER
        return {"epoch_start_time": why, "epoch_throughput": why}
    is_known = timings.is_whole or timings.facts[at][key]["batches_in_an_epoch"]
    whole = rate if is_known else "the length of an epoch is not known"
    return {"epoch_start_time": 1e3 * stall.seconds, "epoch_throughput": whole}


def _ranks(timings: Timings, waits: list[float]) -> Json:
    """The all-reduce makes all steps alike. A rank is late by what it does outside collectives."""
    real, are_joined = timings.real, timings.world > 1
    own = [one.seconds - one.collective_seconds for one in real.tallies]
    ranks = [
        {
            "rank": number,
            "wait": wait,
            "late_ms": are_joined * 1e3 * (seconds - min(own)) / real.steps,
        }
        for number, wait, seconds in zip(timings.numbers, waits, own, strict=True)
    ]
    late_seconds = max(excess := real.late_seconds())
    at = excess.index(late_seconds)
    is_always_late = all(
        one.real.late_seconds()[at] > _LATE_SHARE_OF_EACH_ROUND * one.real.seconds
        for one in timings.rounds
    )
    straggler = None
    if are_joined and is_always_late and late_seconds > _LATE_SHARE * real.seconds:
        others = [one.wait_seconds for one in real.tallies]
        longer_wait_seconds = others.pop(at) - statistics.median(others)
        cause = LOADER if longer_wait_seconds > late_seconds / 2 else STEP
        straggler = {"rank": timings.numbers[at], "cause": cause}
    return {
        "ranks": ranks,
        "straggler": straggler,
        "late_share": are_joined * late_seconds / real.seconds,
    }


def _step(timings: Timings) -> tuple[Json, Json]:
    real, rounds = timings.real, []
    if not real.main:
        return {"throughput": _NO_LOADER}, {}
    for one in timings.rounds:
        assert one.replay
        usual_count = real.count(real.unit) * one.replay.steps / real.steps
        is_threaded = real.main.facts["is_threaded"]
        rounds.append(
            (usual_count if is_threaded else one.replay.count(real.unit), one.replay_seconds)
        )
    counts, seconds = map(sum, zip(*rounds, strict=True))
    whole = sum((one.replay for one in timings.rounds if one.replay), Stretch())
    return {"throughput": timings.scale * counts / seconds}, _counts(whole, rounds, timings.scale)


def _loader(timings: Timings) -> tuple[Json, Json]:
    if not timings.real.main:
        return {"throughput": _NO_LOADER}, {}
    samples = {"busy_cores": timings.drained_cores, "profile": timings.profile}
    if why := next((one["missing"] for one in timings.drained if "missing" in one), None):
        return {"throughput": why}, samples
    batch_seconds, count = [], 0.0
    for tally, facts, own in zip(timings.real.tallies, timings.facts, timings.drained, strict=True):
        if key := next(iter(tally.drawn), None):
            seconds, length = own["seconds"] / own["batches"], facts[key]["batches_in_an_epoch"]
            if length and not own["starts"]:
                stall = own["start_seconds"].get(key, 0) - facts[key]["burst"] * seconds
                seconds += max(0, stall) / length
            batch_seconds.append(seconds)
            count += own["samples"] / own["batches"] if timings.real.unit == SAMPLES else 1
    return {"throughput": timings.scale * count / max(batch_seconds)}, samples


def _counts(whole: Stretch, rounds: list[tuple[float, float]], scale: float) -> Json:
    return {
        "sample_count": sum(count for count, _ in rounds),
        "batch_count": whole.count(BATCHES),
        "step_count": whole.steps,
        "round_seconds": [seconds for _, seconds in rounds],
        "round_rates": [scale * count / seconds for count, seconds in rounds],
        "busy_cores": whole.busy_cores,
    }
