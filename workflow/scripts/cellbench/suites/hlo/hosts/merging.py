"""From what each host found to one cell's findings."""

import itertools
import statistics

from cellbench.core.spec import Json, digest
from cellbench.worker.step_times import StepTimes

_SLOW_FACTOR = 1.5
_MOST_STALLED_SHARE = 0.1  # of the window
_LEAST_STALLED_SECONDS = 0.05


def merge(names: list[str], timings: list[Json], findings: list[Json], *, is_local: bool) -> Json:
    """Each figure is that of the host with the most."""
    wall, cpu = (_most([one[key] for one in timings]) for key in ("wall_seconds", "cpu_seconds"))
    times = StepTimes(wall, cpu)
    hosts = [
        {"name": name, **timing, **own["samples"]["host"]}
        for name, timing, own in zip(names, timings, findings, strict=True)
    ]
    first, every = findings[0], [one["samples"] for one in findings]
    samples = {
        **times.samples(),
        "hosts": hosts,
        "donated_arguments": every[0]["donated_arguments"],
        "output_sums": [
            [*itertools.chain(*own)] for own in zip(*(s["output_sums"] for s in every), strict=True)
        ],
        "output": _joined([one["output"] for one in every]),
    }
    if "profiles" in every[0]:
        samples["profiles"] = [*map(_worst, zip(*(s["profiles"] for s in every), strict=True))]
    slow = stragglers(hosts)
    return {
        "metrics": {
            **times.metrics(),
            **_worst(tuple(one["metrics"] for one in findings)),
            "energy": "it is read for cells on one host only",
        },
        "samples": samples,
        "notes": [*first["notes"], *(f"{name} was slow: {why}" for name, why in slow.items())],
        "reasons": [f"trial: its {len(names)} hosts shared one machine, over loopback"] * is_local,
        "provenance": {**first["provenance"], "stragglers": [*slow], "is_trial": is_local},
    }


def stragglers(hosts: list[Json]) -> dict[str, str]:
    """Why each is one. A collective makes all wait alike, so their times alone may not show it."""
    medians = [statistics.median(host["wall_seconds"]) for host in hosts]
    least_stalled = min(host["stalled_seconds"] for host in hosts)
    best_pace = max(host["pace"] for host in hosts)
    window_seconds = max(sum(host["wall_seconds"]) for host in hosts)
    found = {}
    for host in hosts:
        stalled_seconds = host["stalled_seconds"] - least_stalled
        if stalled_seconds > max(_MOST_STALLED_SHARE * window_seconds, _LEAST_STALLED_SECONDS):
            found[host["name"]] = (
                f"it stood still for {host['stalled_seconds']:.2f} s of the window"
            )
        elif host["pace"] * _SLOW_FACTOR < best_pace:
            found[host["name"]] = (
                f"alone, it works at {host['pace'] / best_pace:.0%} of the best pace"
            )
    if not found:  # or else a long run is only a wait for those
        for host, median in zip(hosts, medians, strict=True):
            if median > _SLOW_FACTOR * min(medians):
                found[host["name"]] = f"its runs take {median / min(medians):.1f}× the quickest's"
    return found


def _most(series: list[list[float]]) -> list[float]:
    return [max(run) for run in zip(*series, strict=True)]


def _worst(readings: tuple[Json, ...]) -> Json:
    """A reading that one host lacks is missing."""
    by_name = {name: [one[name] for one in readings] for name in readings[0]}
    return {
        name: next((value for value in values if isinstance(value, str)), None) or max(values)
        for name, values in by_name.items()
    }


def _joined(outputs: list[Json]) -> Json:
    if unknown := [one for one in outputs if "unknown" in one]:
        return unknown[0]
    floats = [value for one in outputs for value in one["floats"]]
    return {**outputs[0], "exact": digest([one["exact"] for one in outputs])[:16], "floats": floats}
