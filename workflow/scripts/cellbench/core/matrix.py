"""From a config to its families and cells, and from a path to a supported cell."""

import functools
import os
from collections.abc import Mapping
from pathlib import Path

from cellbench.core import sweep
from cellbench.core.cell import PATH_TEMPLATE, Cell, base_name
from cellbench.core.config import Config
from cellbench.core.errors import BadInput, suggest
from cellbench.core.family import Family
from cellbench.core.planning import Pairing, plan_pairs
from cellbench.core.settings import expand_home, match_name
from cellbench.core.yaml_file import KeyPath

_MOST_REASONS = 4


class Matrix:
    def __init__(self, config: Config, kinds: Mapping[str, type[Family]], device_kind: str) -> None:
        self.config = config
        self.store = config.shared.results
        self.device_kind = device_kind
        self.locked_mhz = config.shared.lock_clocks if device_kind == "cuda" else {}
        self._kinds = kinds
        locate = config.layers.locate
        self._families = {
            name: kind(name, settings, config, device_kind)
            for base, kind in kinds.items()
            for name, settings in sweep.expand(
                base, config.sections[base], kind.settings_model, locate
            ).items()
        }
        problems = (text for family in self._families.values() for text in family.config_problems)
        self.config_problems = list(dict.fromkeys(problems))
        listed = enumerate(config.shared.families)
        named = (self._named(name, ("families", index)) for index, name in listed)
        self.families = list(dict.fromkeys(family for own in named for family in own))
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
    def pairing(self) -> Pairing:
        return plan_pairs(self._compared, self.config.layers.locate)

    @property
    def model_rates(self) -> dict[str, float]:
        return {family.name: family.model_rate for family in self.families if family.model_rate}

    def cells(self) -> list[Cell]:
        cells = [cell for family in self.families for cell in family.cells()]
        cells += [c for plan in self.pairing.plans for c in plan.cells(len(plan.listed_seeds))]
        if not cells and not self.config_problems:
            raise BadInput(f"the config leaves no cell to measure. For one, {self._why_empty()}.")
        return cells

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
        base = match_name(name, list(self._kinds), "family", self.config.layers.locate(keys))
        return [family for own, family in self._families.items() if base_name(own) == base]

    def family(self, name: str) -> Family:
        if name not in self._families:
            base = base_name(name)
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
        if cell.is_pair and (demands.is_attempt or demands.study):
            raise BadInput(
                f"{path}: a {'study' if demands.study else 'search'} has no pairs. "
                "Compare two folders with cellbench compare."
            )
        return cell

    def _check_support(self, cell: Cell, path: Path) -> None:
        family = self.family(cell.family)
        for what, name, known in (
            ("implementation", cell.implementation, family.known_implementations),
            ("recipe", cell.recipe, family.known_recipes),
        ):
            if name not in known:
                raise BadInput(f"{path}: unknown {what} '{name}'. {suggest(name, known)}")
        if reason := family.why_unsupported(cell.implementation, cell.recipe):
            able = [
                name
                for name in family.known_implementations
                if not family.why_unsupported(name, cell.recipe)
            ]
            raise BadInput(
                f"{path}: {cell.implementation} cannot run {cell.recipe}: {reason}. "
                f"{suggest(cell.implementation, able)}"
            )
