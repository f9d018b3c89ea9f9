"""The identity of one measurement, and its path below the results folder."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePath, PurePosixPath

# A double dot is kept for pairs, and a leading dash would read as an option.
NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_-]*(?:\.[A-Za-z0-9_-]+)*"
PATH_TEMPLATE = "{family}/{implementation}/{recipe}/seed{seed}/batch{batch}.json"
SIDES = ("baseline", "candidate")
MAX_SEED = 2**32 - 1

_PATH = re.compile(
    r"([^/]+)/([^/]+)/([^/]+)/seed(0|[1-9][0-9]{0,9})/batch([1-9][0-9]{0,9})\.json", re.ASCII
)


@dataclass(frozen=True, order=True)
class Cell:
    family: str
    implementation: str
    recipe: str
    seed: int
    batch: int

    @property
    def path(self) -> PurePosixPath:
        return PurePosixPath(PATH_TEMPLATE.format(**vars(self)))

    @property
    def row(self) -> tuple[str, str]:
        return self.implementation, self.recipe

    @property
    def is_pair(self) -> bool:
        return ".." in self.implementation

    @property
    def sides(self) -> list["Cell"]:
        """The baseline and the candidate of a pair cell, or else the cell itself."""
        return [replace(self, implementation=name) for name in self.implementation.split("..", 1)]

    @classmethod
    def from_path(cls, path: PurePath) -> "Cell | None":
        """The cell that the last five parts of a path name, if they name one."""
        match = _PATH.fullmatch("/".join(path.parts[-5:]))
        if match is None or int(match[4]) > MAX_SEED:
            return None
        return cls(match[1], match[2], match[3], int(match[4]), int(match[5]))

    def __str__(self) -> str:
        return (
            f"{self.family} {self.implementation} {self.recipe} seed{self.seed} batch{self.batch}"
        )


def base_name(family: str) -> str:
    """Without the values of a sweep: `name` for `name@workers8`."""
    return family.partition("@")[0]
