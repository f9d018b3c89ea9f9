"""From a config to its families and cells, and from a path to a supported cell."""

import os
from collections.abc import Mapping
from pathlib import Path

from cellbench.core import sweep
from cellbench.core.cell import PATH_TEMPLATE, Cell
from cellbench.core.config import Config
from cellbench.core.errors import BadInput, suggest
from cellbench.core.family import Family
from cellbench.core.settings import match_name
from cellbench.core.store import Store


class Matrix:
    def __init__(self, config: Config, kinds: Mapping[str, type[Family]], device_kind: str) -> None:
        self.config = config
        self.store = Store(config.shared.results)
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
        wanted = dict.fromkeys(
            match_name(name, list(kinds), "family", locate(("families", index)))
            for index, name in enumerate(config.shared.families)
        )
        self.families = [
            family
            for base in wanted
            for name, family in self._families.items()
            if name.partition("@")[0] == base
        ]

    def cells(self) -> list[Cell]:
        cells = [cell for family in self.families for cell in family.cells()]
        if not cells and not self.config_problems:
            family = self.families[0]
            implementation, recipe = family.implementations[0], family.recipes[0]
            raise BadInput(
                f"the config leaves no cell to measure. For one, {implementation} cannot run "
                f"{recipe}: {family.why_unsupported(implementation, recipe)}."
            )
        return cells

    def family(self, name: str) -> Family:
        if name not in self._families:
            base = name.partition("@")[0]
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
        folder = path.expanduser().parents[4]
        if os.path.realpath(folder) != os.path.realpath(self.store.root):
            raise BadInput(
                f"{path} lies outside the results folder, {self.store.root}. "
                f"To work in {folder}, set 'results' to it."
            )
        return cell

    def supported_cell(self, path: Path) -> Cell:
        cell = self.locate_cell(path)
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
        return cell
