"""From the config's `compare` to the plans of its pairs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from cellbench.core.cell import Cell
from cellbench.core.config import SPEED, CompareEntry
from cellbench.core.errors import BadInput
from cellbench.core.family import Family
from cellbench.core.metrics import TIMED_METRICS
from cellbench.core.pairing import PairPlan
from cellbench.core.settings import Locate, match_name
from cellbench.core.verdict import Check, benchmark_name

_WATCHED_TOLERANCE = 0.10
_NOT_FROM_A_PAIR = ("compile_time", "wall_time_p95")


@dataclass(frozen=True)
class Pairing:
    plans: list[PairPlan]
    unpaired: list[Check]  # on benchmarks that one side does not support


def plan_pairs(entries: Sequence[tuple[int, CompareEntry, Family]], locate: Locate) -> Pairing:
    """Each entry comes with its place in the list, once for each family of a sweep."""
    plans: dict[Cell, PairPlan] = {}
    unpaired = []
    for index, entry, family in entries:
        sides = [
            match_name(
                name,
                family.known_implementations,
                "implementation",
                locate(("compare", index, key)),
            )
            for key, name in (("baseline", entry.baseline), ("candidate", entry.candidate))
        ]
        tolerances = _tolerances(entry, family, locate(("compare", index, "tolerance")))
        memory = "peak_gpu_memory" if family.device_kind == "cuda" else "peak_host_memory"
        is_speed_alone = [name.strip().casefold() for name in entry.tolerance] == [SPEED]
        watched = [memory, *family.watched_metrics] if is_speed_alone else []
        tolerances |= dict.fromkeys(watched, max(_WATCHED_TOLERANCE, *tolerances.values()))
        if not (benchmarks := family.timed_benchmarks()) and not family.config_problems:
            place = locate(("compare", index))
            raise BadInput(
                f"{place}: a search has no pairs, nor has a study. "
                f"Give {family.name} a plain batch size and a timed recipe."
            )
        for recipe, batch in benchmarks:
            first = Cell(family.name, "..".join(sides), recipe, family.seeds[0], batch)
            why_not = [family.why_unsupported(side, recipe) for side in sides]
            if why_not[1]:
                outcome = "not run" if why_not[0] else "unconfirmed"
                detail = f"the candidate cannot run it: {why_not[1]}"
                unpaired.append(Check(benchmark_name(first), "pair", outcome, detail))
            elif why_not[0]:
                detail = f"the baseline cannot run it: {why_not[0]}"
                unpaired.append(Check(benchmark_name(first), "pair", "new", detail))
            elif first in plans:
                raise BadInput(
                    f"{locate(('compare', index))}: this pair is listed twice. Keep one."
                )
            else:
                plans[first] = PairPlan(
                    first,
                    [*family.seeds],
                    tolerances,
                    watched,
                    0,
                    entry.budget_seconds,
                    entry.turn_seconds,
                )
    count = sum(len(plan.tolerances) for plan in plans.values())
    return Pairing([replace(plan, comparisons=count) for plan in plans.values()], unpaired)


def _tolerances(entry: CompareEntry, family: Family, place: str) -> dict[str, float]:
    known = [SPEED, *(name for name in TIMED_METRICS if name not in _NOT_FROM_A_PAIR)]
    named = {
        match_name(name, known, "metric", place): share for name, share in entry.tolerance.items()
    }
    if not all(named.values()):
        raise BadInput(f"{place}: no interval lies within 0. Give more, such as 0.02.")
    return {family.speed_metric if name == SPEED else name: share for name, share in named.items()}
