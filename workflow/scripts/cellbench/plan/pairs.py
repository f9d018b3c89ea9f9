"""From the config's `compare` to the plans of its pairs."""

import difflib
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cellbench.config.settings import Locate, match_name
from cellbench.config.shared import SPEED, CompareEntry
from cellbench.core.cell import Cell
from cellbench.core.errors import BadInput
from cellbench.core.metrics import METRICS, pooled_metrics
from cellbench.core.pairing import STEP_METRICS, PairPlan
from cellbench.core.verdict import Check, benchmark_name
from cellbench.plan.family import Family

_WATCHED_TOLERANCE = 0.10


@dataclass(frozen=True)
class Pairing:
    plans: list[PairPlan]
    unpaired: list[Check]  # on benchmarks that one side does not support
    compared: list[tuple[Family, str, str]]  # with the baseline and the candidate

    def remarks(self) -> list[Check]:
        return [
            replace(check, title=family.title(parts[2])) if parts[2:] else check
            for family, *sides in self.compared
            for check in family.pair_remarks(*sides)
            for parts in [check.benchmark.split("/")]
        ]


def plan_pairs(entries: Sequence[tuple[int, CompareEntry, Family]], locate: Locate) -> Pairing:
    """Each entry comes with its place in the list, once for each family of a sweep."""
    plans: dict[Cell, PairPlan] = {}
    unpaired, compared = [], []
    for index, entry, family in entries:
        sides = [
            match_name(
                name,
                [*family.entries],
                "implementation",
                locate(("compare", index, key)),
            )
            for key, name in (("baseline", entry.baseline), ("candidate", entry.candidate))
        ]
        tolerances = _tolerances(entry, family, locate(("compare", index, "tolerance")))
        memory = "peak_gpu_memory" if family.device_kind == "cuda" else "peak_host_memory"
        is_speed_alone = [name.strip().casefold() for name in entry.tolerance] == [SPEED]
        # The median step and the mean, which alone shows a rare stall.
        benchmarks = _timed_benchmarks(family, sides[1])
        cells = [Cell(family.name, side, one[0], 0, 1) for side in sides for one in benchmarks[:1]]
        speeds = STEP_METRICS if all(family.demands(cell).takes_turns for cell in cells) else ()
        if not benchmarks and not family.config_problems:
            family.cells()  # it may know better why it has none
            place = locate(("compare", index))
            raise BadInput(
                f"{place}: a search has no pairs, nor has a cell that times nothing. "
                f"Give {family.name} a plain batch size and a timed recipe."
            )
        compared.append((family, sides[0], sides[1]))
        may_lose = _accepted(entry, family, locate(("compare", index, "accepted")))
        for recipe, batch in benchmarks:
            first = Cell(family.name, "..".join(sides), recipe, family.seeds[0], batch)
            why_not = [family.why_unsupported(side, recipe) for side in sides]
            if any(why_not):
                outcome = family.judge_unpaired(sides[0], sides[1], recipe)
                side, why = ("candidate", why_not[1]) if why_not[1] else ("baseline", why_not[0])
                detail = f"the {side} cannot run it: {why}"
                detail = f"neither side can run it: {why}" if len({*why_not}) == 1 else detail
                detail = "only the baseline has it" if outcome == "removed" else detail
                if recipe in may_lose and outcome in ("regression", "unconfirmed"):
                    outcome = "accepted"
                title = family.title(recipe)
                unpaired.append(Check(benchmark_name(first), "pair", outcome, detail, title=title))
            elif first in plans:
                raise BadInput(
                    f"{locate(('compare', index))}: this pair is listed twice. Keep one."
                )
            else:
                own, watched = tolerances, list[str]()
                if is_speed_alone:
                    usual = [family.speed_metric, memory, *speeds, *family.watched_metrics(recipe)]
                    own, watched = _with_watched(
                        usual, family.judged_metric(recipe), *tolerances.values()
                    )
                plans[first] = PairPlan(
                    first,
                    [*family.seeds],
                    own,
                    watched,
                    0,
                    entry.budget_seconds,
                    entry.turn_seconds,
                    family.gate_limits,
                    entry.same_output,
                    title=family.title(recipe),
                    is_accepted=recipe in may_lose,
                )
    count = sum(len(plan.tolerances) for plan in plans.values())
    counted = [replace(plan, comparisons=count) for plan in plans.values()]
    return Pairing(counted, unpaired, compared)


def _accepted(entry: CompareEntry, family: Family, place: str) -> set[str]:
    """A name may leave out its module or class, and without parameters it stands for all."""
    titles, found = {recipe: family.title(recipe) for recipe in family.recipes}, set()
    for name in entry.accepted:
        whole = re.compile(rf"(?s)([^\[(]*[.:/])?{re.escape(name)}([\[(].*)?")
        if not (
            own := {key for key, text in titles.items() if key == name or whole.fullmatch(text)}
        ):
            nearest = " or ".join(difflib.get_close_matches(name, titles.values(), cutoff=0))
            raise BadInput(f"{place}: no benchmark is {name}. Did you mean {nearest}?")
        found |= own
    return found


def _with_watched(
    metrics: list[str], judged: str | None, share: float
) -> tuple[dict[str, float], list[str]]:
    tolerances = {
        name: share if name == judged else max(_WATCHED_TOLERANCE, share) for name in metrics
    }
    return tolerances, [name for name in tolerances if name != judged]


def _timed_benchmarks(family: Family, implementation: str) -> list[tuple[str, int]]:
    """The recipes and batch sizes that a pair covers."""
    demands = {
        r: family.demands(Cell(family.name, implementation, r, 0, 1)) for r in family.recipes
    }
    timed = [recipe for recipe, own in demands.items() if own.is_timed]
    return list(itertools.product(timed, family.batches))


def _tolerances(entry: CompareEntry, family: Family, place: str) -> dict[str, float]:
    known = [SPEED, *(name for name in pooled_metrics() if METRICS[name].is_paired)]
    named = {
        match_name(name, known, "metric", place): share for name, share in entry.tolerance.items()
    }
    if not all(named.values()):
        raise BadInput(f"{place}: no interval lies within 0. Give more, such as 0.02.")
    meant = {SPEED: family.speed_metric, "energy": "energy_per_sample"}  # windows differ in length
    return {meant.get(name, name): share for name, share in named.items()}
