"""The rows of a family: the built-in implementations and the user's own."""

import sys
from collections import Counter
from dataclasses import dataclass, field

from cellbench.core.implementation import Implementation
from cellbench.core.extras import install_command
from cellbench.core.program import Program
from cellbench.core.settings import Locate
from cellbench.core.spec import Json
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.libraries import LIBRARIES, Library


@dataclass(frozen=True)
class Row:
    backend: str  # a key of LIBRARIES, or the name of the user's function
    source: str | None = None  # the file that holds that function
    python: str = sys.executable
    env: dict[str, str] = field(default_factory=dict)
    recipes: tuple[str, ...] | None = None
    trees: list[str] = field(default_factory=list)

    @property
    def library(self) -> Library | None:
        return None if self.source else LIBRARIES[self.backend]

    def why_unsupported(self, recipe: Recipe, device_kind: str) -> str | None:
        if self.recipes is not None and recipe.name not in self.recipes:
            return "it is not among the recipes that the implementation lists"
        if self.library is None:
            return None
        if reason := self.library.why_unsupported(recipe):
            return reason
        if self.library.on_device and device_kind != "cuda":
            return "it needs a GPU, and the device is the CPU"
        return None

    def foreign_kinds(self, kinds: Counter[str]) -> Counter[str]:
        """The kinds of file that the library has no decoder for, and leaves to another."""
        own = self.library and self.library.table("DECODES")
        return Counter({kind: count for kind, count in kinds.items() if own and kind not in own})

    def program(self, kinds: Counter[str]) -> Program:
        library = self.library
        imports = ["torch", "numpy", *(library.imports if library else ())]
        if library and self.foreign_kinds(kinds):
            imports.append(library.table("OTHER_DECODER")[1])
        return Program(
            python=self.python,
            module="cellbench.suites.augment.measure",
            env=self.env,
            threads=1,
            backend=self.backend,
            revision=library.table("REVISION") if library else 1,
            imports=imports,
            source=self.source,
            trees=self.trees,
            near_last=bool(self.trees),
            install_command=install_command(self.python, library.name if library else "pillow"),
        )

    def backend_json(self) -> Json:
        """What the measuring process makes its `Backend` from."""
        return {
            "library": self.library.name if self.library else None,
            "on_device": bool(self.library and self.library.on_device),
            "source": self.source,
            "function": self.backend if self.source else None,
        }

    def describe_decoding(self, kinds: Counter[str]) -> list[str]:
        foreign = self.foreign_kinds(kinds)
        if not self.library or not foreign:
            return []
        return [
            f"{self.library.table('OTHER_DECODER')[0]} decoded {foreign.total()} of "
            f"{kinds.total()} files for {self.library.name}, whose usual decoder cannot read "
            f"{', '.join(sorted(foreign))}"
        ]


def known_rows(
    own: dict[str, Implementation], recipes: list[str], locate: Locate
) -> dict[str, Row]:
    rows = {name: Row(name) for name in LIBRARIES}
    for name, entry in own.items():
        source, backend = entry.function or (None, entry.backend)
        listed = entry.listed_recipes(name, recipes, locate)
        rows[name] = Row(backend, source, entry.interpreter, entry.env, listed, entry.trees)
    return rows
