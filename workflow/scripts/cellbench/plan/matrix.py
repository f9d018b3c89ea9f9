"""From a config to its families and cells, and from a path to a supported cell."""

import functools
import os
from pathlib import Path

from cellbench.config import sweep
from cellbench.config.settings import expand_home, match_name
from cellbench.config.shared import Config
from cellbench.config.yaml_file import KeyPath
from cellbench.core.cell import PATH_TEMPLATE, Cell, base_name
from cellbench.core.errors import BadInput, CellbenchError, refuse, suggest
from cellbench.plan.family import Family
from cellbench.plan.pairs import Pairing, plan_pairs
from cellbench.plan.suites import describe_fault, registry, suite_of

_MOST_REASONS = 4


class Matrix:
    def __init__(self, config: Config, device_kind: str) -> None:
        self.config = config
        self.store = config.shared.results
        self.device_kind = device_kind
        self.locked_mhz = config.shared.lock_clocks if device_kind == "cuda" else {}
        self.broken: dict[str, str] = {}  # a family that was asked for → why it has no cells
        self._faults = dict(registry().broken)
        self._kinds = {base: suite_of(base).families[base] for base in registry().owners}
        self._families: dict[str, Family] = {}
        for base, kind in self._kinds.items():
            try:
                swept = sweep.expand(
                    base, config.sections[base], kind.settings_model, config.layers.locate
                )
                self._families |= {n: kind(n, own, config, device_kind) for n, own in swept.items()}
            except (CellbenchError, OSError):
                raise
            except Exception as error:
                self._faults[base] = describe_fault(registry().owners[base], error)
        problems = (text for family in self._families.values() for text in family.config_problems)
        self.config_problems = list(dict.fromkeys(problems))
        listed = enumerate(config.shared.families)
        named = (self._named(name, ("families", index)) for index, name in listed)
        self.families = list(dict.fromkeys(family for own in named for family in own))
        self.families += self._needed_for_views()
        self._compared = [
            (index, entry, family)
            for index, entry in enumerate(config.compare)
            for family in self._named(entry.family, ("compare", index, "family"))
        ]
        # Those with plain cells, and those with pairs.
        self.involved_families = list(
            dict.fromkeys([*self.families, *(one[2] for one in self._compared)])
        )

    @functools.cached_property
    def why_no_turns(self) -> str:
        if self.device_kind == "cuda":
            return "work that is queued on a GPU goes on while its process is stopped"
        if not Path("/proc/self/schedstat").exists():
            return "this system does not tell a process that waits from one that works"
        return ""

    @property
    def has_races(self) -> bool:
        return self.config.shared.schedule != "apart" and not self.why_no_turns

    @functools.cached_property
    def pairing(self) -> Pairing:
        return plan_pairs(self._compared, self.config.layers.locate)

    @property
    def views(self) -> dict[str, dict[str, float]]:
        return {family.name: family.view for family in self.families if family.view}

    def cells(self) -> list[Cell]:
        cells = [cell for family in self.families for cell in family.cells()]
        cells += [c for plan in self.pairing.plans for c in plan.cells(len(plan.listed_seeds))]
        has_regressed = any(check.outcome == "regression" for check in self.pairing.unpaired)
        if not (cells or self.config_problems or self.pairing.remarks() or has_regressed):
            refuse([f"{why}." for why in self.broken.values()])
            raise BadInput(f"the config leaves no cell to measure. For one, {self._why_empty()}.")
        return cells

    def rivals_of(self, family: Family) -> list[Family]:
        """The config's families that are ranked with it, itself included."""
        return [other for other in self.families if other.contest == family.contest]

    def _needed_for_views(self) -> list[Family]:
        needed: list[Family] = []
        for family in self.families:
            for key, row in family.measured_view.items():
                name, implementation, recipe = row.split("/", 2)
                other = self.family(name)
                if recipe not in other.recipes or implementation not in other.implementations:
                    raise BadInput(
                        f"{family.place(key)}: give a number, or a recipe of {name} whose "
                        f"{implementation} is measured. {suggest(recipe, other.recipes)}"
                    )
                needed += [] if other in (*self.families, *needed) else [other]
        return needed

    def _why_empty(self) -> str:
        if not self.families:
            first = self.pairing.unpaired[0]
            return f"{first.benchmark}: {first.detail}"
        family = self.families[0]
        implementation = family.implementations[0]
        recipe_by_reason: dict[str | None, str] = {}
        for recipe in family.recipes:
            recipe_by_reason.setdefault(family.why_unsupported(implementation, recipe), recipe)
        shown = [f"{recipe}: {why}" for why, recipe in recipe_by_reason.items()][:_MOST_REASONS]
        return f"{implementation} cannot run {'; nor '.join(shown)}"

    def _named(self, name: str, keys: KeyPath) -> list[Family]:
        """One family, or all of its sweep."""
        known = [*self._kinds, *self._faults]
        base = match_name(name, known, "family", self.config.layers.locate(keys))
        if base in self._faults:
            self.broken[base] = self._faults[base]
        return [family for own, family in self._families.items() if base_name(own) == base]

    def family(self, name: str) -> Family:
        if name not in self._families:
            base = base_name(name)
            refuse([f"{self._faults[base]}."] if base in self._faults else [])
            kind = self._kinds.get(base)
            section = self.config.sections.get(base, {})
            settings = kind and sweep.settings_from_name(name, section, kind.settings_model)
            if not kind or not settings:
                raise BadInput(f"unknown family '{name}'. {suggest(name, self._families)}")
            self._families[name] = kind(name, settings, self.config, self.device_kind)
        return self._families[name]

    def locate_cell(self, path: Path) -> Cell:
        """The cell at a path in this results folder, supported or not."""
        cell = Cell.from_path(path)
        if cell is None:
            raise BadInput(f"{path} is not a cell's path: {self.store.root}/{PATH_TEMPLATE}")
        folder = expand_home(path).parents[4]
        if os.path.realpath(folder) != os.path.realpath(self.store.root):
            raise BadInput(
                f"{path} lies outside the results folder, {self.store.root}. "
                f"To work in {folder}, set 'results' to it."
            )
        return cell

    def supported_cell(self, path: Path) -> Cell:
        cell = self.locate_cell(path)
        for side in cell.sides:
            self._check_support(side, path)
        demands = self.family(cell.family).demands(cell.sides[0])
        if cell.is_pair and not demands.is_timed:
            raise BadInput(
                f"{path}: a {f'{demands.aside} cell' if demands.aside else 'search'} has no pairs. "
                "Compare two folders with cellbench compare."
            )
        return cell

    def _check_support(self, cell: Cell, path: Path) -> None:
        family = self.family(cell.family)
        family.admit(cell.implementation)
        for what, name, known in (
            ("implementation", cell.implementation, [*family.entries]),
            ("recipe", cell.recipe, family.known_recipes),
        ):
            if name not in known:
                raise BadInput(f"{path}: unknown {what} '{name}'. {suggest(name, known)}")
        if reason := family.why_unsupported(cell.implementation, cell.recipe):
            able = [
                name for name in family.entries if not family.why_unsupported(name, cell.recipe)
            ]
            raise BadInput(
                f"{path}: {cell.implementation} cannot run {cell.recipe}: {reason}. "
                f"{suggest(cell.implementation, able)}"
            )
