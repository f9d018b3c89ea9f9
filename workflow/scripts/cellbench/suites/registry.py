"""The families that a config may name."""

from cellbench.core.family import Family
from cellbench.suites.augment.family import RgbFamily

FAMILIES: dict[str, type[Family]] = {"rgb": RgbFamily}
