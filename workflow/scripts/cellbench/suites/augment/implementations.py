"""The rows of a family: the built-in implementations and the user's own."""

import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.storage.extras import install_command
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.libraries import Library
from cellbench.suites.augment.modalities import MODALITIES

_MODULE = "cellbench.suites.augment.measure"


@dataclass(frozen=True)
class Loader:
    backend: str  # one of the family's libraries, or the name of the user's function
    source: str | None = None  # the file that holds that function
    python: str = sys.executable
    env: dict[str, str] = field(default_factory=dict)
    trees: list[str] = field(default_factory=list)
    family: str = "rgb"

    @property
    def library(self) -> Library | None:
        return None if self.source else MODALITIES[self.family].libraries[self.backend]

    @property
    def extra(self) -> str:
        return self.library.name if self.library else "torch"

    def why_unsupported(self, recipe: Recipe, device_kind: str) -> str | None:
        if self.library is None:
            return None
        if reason := self.library.why_unsupported(recipe):
            return reason
        if self.library.on_device and device_kind != "cuda":
            return "it needs a GPU, and the device is the CPU, so it was not tried"
        return None

    def program(self, kinds: Collection[str]) -> Program:
        library = self.library
        imports = ["torch", "numpy", *(library.imports if library else ())]
        if library and library.foreign_kinds(kinds):
            imports += library.table("OTHER_DECODER")[1:]
        extras = [self.extra, *([self.family] if MODALITIES[self.family].readers else [])]
        return Program(
            python=self.python,
            module=_MODULE,
            env=self.env,
            threads=1,
            backend=self.backend,
            revision=library.revision if library else 1,
            imports=imports,
            source=self.source,
            trees=self.trees,
            preload=[_MODULE, f"{__package__}.backends.{library.module}"] if library else [],
            near_last=bool(self.trees),
            install_command=install_command(self.python, *extras),
        )

    def backend_json(self) -> Json:
        """What the measuring process makes its `Backend` from."""
        return {
            "library": self.library.module if self.library else None,
            "on_device": bool(self.library and self.library.on_device),
            "source": self.source,
            "function": self.backend if self.source else None,
        }

    def describe_decoding(self, kinds: Counter[str]) -> list[str]:
        if not self.library or not (foreign := self.library.foreign_kinds(kinds)):
            return []
        unread = [kind for kind in foreign if self.library.foreign_kinds([kind])]
        if not unread:
            cause = (
                f"whose decoder takes one kind of file, and these are {', '.join(sorted(kinds))}"
            )
        elif self.library.table("DECODES") == ():
            cause = "which has no reader of its own for them"
        else:
            cause = f"whose usual decoder cannot read {', '.join(sorted(unread))}"
        return [
            f"{self.library.table('OTHER_DECODER')[0]} decoded {sum(kinds[k] for k in foreign)} of "
            f"{kinds.total()} files for {self.library.name}, {cause}"
        ]
