"""What a run has found, and how long it may take, from one trial of each benchmark."""

from collections import Counter

from cellbench.core.settling import describe_duration
from cellbench.core.spec import Json
from cellbench.suites.custom.catalogue import Catalogue

_KINDS = {"asv": "of asv", "pytest": "of pytest", "pyperf": "of pyperf"}
# Fitted to the projects in benchmarks/README.md.
_FIXED_SECONDS, _CELL_SECONDS, _UNTRIED_SECONDS = 5, 0.15, 0.5
_FEWEST_CALLS, _MOST_CALLS = 4, 12
_USUAL_SEEDS, _MANY_SEEDS = 4, 8


def forecast(catalogue: Catalogue) -> str:
    kinds = Counter(
        "import time" if "package" in one else _KINDS.get(one["kind"], f"named {one['kind']}")
        for one in catalogue.benchmarks.values()
    )
    left_out = {recipe for _, recipe in catalogue.lapses}
    seconds = sum(
        sum(map(_seconds_of_a_seed, catalogue.trials.get(recipe, ()))) or _UNTRIED_SECONDS
        for recipe in catalogue.benchmarks
        if recipe not in left_out
    )
    ends = (_FIXED_SECONDS + seeds * seconds for seeds in (_USUAL_SEEDS, _MANY_SEEDS))
    span = " to ".join(dict.fromkeys(map(describe_duration, ends)))
    found = ", ".join(f"{count} {kind}" for kind, count in kinds.items())
    rest = f" {len(left_out)} cannot be measured on both sides." if left_out else ""
    return f"Found {kinds.total()} benchmark(s): {found}.{rest} Expect {span}."


def _seconds_of_a_seed(trial: Json) -> float:
    whole = trial.get("whole_seconds", 0)
    each = whole if trial.get("is_set_up_anew") else trial.get("seconds", 0)
    return float(_CELL_SECONDS / 2 + whole + min(_MOST_CALLS * each, 1 + _FEWEST_CALLS * each))
