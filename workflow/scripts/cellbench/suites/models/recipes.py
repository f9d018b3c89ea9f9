"""The recipes that train or infer. Those of the studies are in studies/plan.py."""

from dataclasses import dataclass

from cellbench.suites.searching import CAPACITY


@dataclass(frozen=True)
class Recipe:
    mode: str
    precision: str
    is_attempt: bool


RECIPES = {
    f"{prefix}{mode}-{precision}": Recipe(mode, precision, bool(prefix))
    for prefix in ("", CAPACITY)
    for mode in ("train", "infer")
    for precision in ("fp32", "strict", "bf16")
}
TIMED = [name for name, recipe in RECIPES.items() if not recipe.is_attempt]
