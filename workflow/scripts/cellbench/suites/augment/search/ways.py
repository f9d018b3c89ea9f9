"""A way to load images is a row whose name holds its choices."""

import re
from dataclasses import dataclass

from cellbench.suites.augment.decoders.table import CHOICES, OWN
from cellbench.suites.augment.libraries import LIBRARIES

YARDSTICK = "imagefolder"
_NAME = re.compile(r"(\w+)\.(\w+)\.workers(\d{1,4})(\.alone)?")


@dataclass(frozen=True)
class Way:
    library: str
    decoder: str
    workers: int
    is_alone: bool = False  # with no consumer, though the family has one

    @property
    def name(self) -> str:
        return f"{self.library}.{self.decoder}.workers{self.workers}{'.alone' * self.is_alone}"

    @property
    def words(self) -> str:
        if self.library == YARDSTICK:
            return "torchvision's ImageFolder with Pillow"
        decoder = "its own decoder" if self.decoder == OWN else self.decoder
        return f"{self.library.removesuffix('_cpu')} with {decoder}"

    @property
    def workers_in_words(self) -> str:
        return f"{self.workers or 'no'} worker{'s' * (self.workers != 1)}"


def way_of(name: str) -> Way | None:
    parts = _NAME.fullmatch(name)
    if not (parts and parts[1] in LIBRARIES and parts[2] in (OWN, *CHOICES)):
        return None
    return Way(parts[1], parts[2], int(parts[3]), bool(parts[4]))
