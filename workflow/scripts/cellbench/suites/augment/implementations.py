"""The rows of a family: the built-in implementations and the user's own."""

import fnmatch
import functools
import sys
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from cellbench.core.program import Program
from cellbench.core.spec import Json
from cellbench.identity.subject import locate_modules
from cellbench.storage.extras import install_command
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.decoders.table import DECODERS, OWN
from cellbench.suites.augment.formats.table import FILES, FORMATS
from cellbench.suites.augment.libraries import Library
from cellbench.suites.augment.modalities import MODALITIES

_MODULE = "cellbench.suites.augment.measure"
_USER_REVISION = 2  # of the loader around a user's function
_RESIZES = ("Resize", "RandomResizedCrop", "SmallestMaxSize", "LongestMaxSize")
_TORCHVISION = {
    "deprecated": "torchvision has deprecated its decoder; decoder: torchcodec tries its successor",
    "gone": "this torchvision has no decoder, so its own rows decode with TorchCodec",
}


@dataclass(frozen=True)
class Loader:
    backend: str  # one of the family's libraries, or the name of the user's function
    source: str | None = None  # the file that holds that function
    python: str = sys.executable
    env: dict[str, str] = field(default_factory=dict)
    trees: list[str] = field(default_factory=list)
    family: str = "rgb"
    decoder: str = OWN
    format: str = FILES

    @property
    def library(self) -> Library | None:
        return None if self.source else MODALITIES[self.family].libraries[self.backend]

    @property
    def extra(self) -> str:
        return self.library.extra if self.library else "torch"

    def why_unsupported(self, recipe: Recipe, device_kind: str) -> str | None:
        if reason := self._why_not_read(recipe):
            return reason
        if self.library is None:
            return (
                "it gives samples, and this recipe mixes a batch" if recipe.batch_stages else None
            )
        if reason := self.library.why_unsupported(recipe):
            return reason
        if self.library.on_device and device_kind != "cuda":
            return "it needs a GPU, and the device is the CPU, so it was not tried"
        return None

    def _why_not_read(self, recipe: Recipe) -> str | None:
        if (self.decoder, self.format) != (OWN, FILES) and not self.takes_decoders:
            return f"{self.library.name if self.library else 'it'} reads and decodes files itself"
        is_reduced = self.decoder != OWN and DECODERS[self.decoder].is_reduced
        if is_reduced and recipe.stages[0].name not in _RESIZES:
            return "a reduced decode needs a recipe that starts with a resize"
        return None

    @property
    def takes_decoders(self) -> bool:
        return bool(self.library and self.library.table("FORM"))

    def why_unreadable(self, kinds: Counter[str]) -> str | None:
        """A decoder that was asked for gets no help from another."""
        if self.decoder != OWN:
            name, unread = self.decoder, DECODERS[self.decoder].unread(kinds)
        elif self.library:
            patterns = self.library.table("CANNOT_READ")
            name, unread = (
                self.library.name,
                [k for p in patterns for k in fnmatch.filter(kinds, p)],
            )
        else:
            return None
        count = f"{sum(kinds[kind] for kind in unread):,} of the {kinds.total():,} files"
        return f"{name} cannot decode {count}: {', '.join(sorted(unread))}" if unread else None

    @functools.cached_property
    def _torchvisions_decoder(self) -> str:
        """`gone`, `deprecated`, or empty. Its file is read, as it may lie in another Python."""
        if not (self.library and "torchvision" in (self.decoder, self.library.table("DECODER"))):
            return ""
        if self.decoder not in (OWN, "torchvision"):
            return ""
        probe = Program(self.python, _MODULE, self.env, trees=self.trees)
        if not (home := locate_modules(self.backend, probe, ["torchvision"]).get("torchvision")):
            return ""
        text = b"".join(file.read_bytes() for file in Path(home).glob("io/image.py"))
        if b"def decode_image(" not in text:
            return "gone"
        return "deprecated" if b"_warn_deprecated" in text else ""

    @property
    def own_decoder(self) -> str:
        """That which stands in for its library's."""
        return "torchcodec" if self.decoder == OWN and self._torchvisions_decoder == "gone" else ""

    def program(self, kinds: Collection[str]) -> Program:
        library, chosen = self.library, DECODERS.get(self.own_decoder or self.decoder)
        imports = ["torch", "numpy", *(library.imports if library else ())]
        if library and self.decoder == OWN and library.foreign_kinds(kinds):
            imports += library.table("OTHER_DECODER")[1:]
        extras = [self.extra, *([self.family] if MODALITIES[self.family].readers else [])]
        preload = [_MODULE, f"{__package__}.backends.{library.module}"] if library else []
        if chosen:
            imports, extras = [*imports, *chosen.imports], [*extras, chosen.module]
        if self.format != FILES:
            imports, extras = [*imports, *FORMATS[self.format].imports], [*extras, self.format]
        decoder = self.own_decoder or self.decoder
        return Program(
            python=self.python,
            module=_MODULE,
            env=self.env,
            threads=1,
            backend=self.backend,
            variant={"decoder": decoder} if self.family == "rgb" else {},
            revision=library.revision if library else _USER_REVISION,
            imports=list(dict.fromkeys(imports)),
            source=self.source,
            trees=self.trees,
            preload=preload,
            near_last=bool(self.trees),
            # The extras leave numpy to cellbench, which another Python need not have.
            install_command=f"{install_command(self.python, *dict.fromkeys(extras))} numpy",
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
        state = [_TORCHVISION[self._torchvisions_decoder]] if self._torchvisions_decoder else []
        return state + self._describe_help(kinds)

    def _describe_help(self, kinds: Counter[str]) -> list[str]:
        if self.decoder != OWN or not self.library:
            return []
        if not (foreign := self.library.foreign_kinds(kinds)):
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
