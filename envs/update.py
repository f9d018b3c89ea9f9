"""Writes one conda file for each backend, from pyproject.toml and the installed, pinned versions.

.venv/bin/python envs/update.py
"""

import importlib.metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from cellbench.plan.family import USERS_ENVIRONMENT
from cellbench.storage.extras import requirements
from cellbench.suites.augment.decoders.table import DECODERS
from cellbench.suites.augment.formats.table import FORMATS
from cellbench.suites.augment.modalities import MODALITIES

TOOLS = ("dev", "slurm", "bleu", "uv", "hub", "gcs", "cloud")
READERS = {*(one.module for one in DECODERS.values()), *FORMATS} - {
    "pillow",
    "torchvision",
    "kornia",
}
NOT_BACKENDS = ("", "jax-cuda", USERS_ENVIRONMENT, *TOOLS, *READERS, *MODALITIES)
HEAD = """\
# Written by envs/update.py, with the pins of constraints.txt.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
"""


def pins(texts: list[str], extras: frozenset[str] = frozenset()) -> set[str]:
    """With all that they need in turn, but for what only some systems need."""
    found = set()
    for need in map(Requirement, texts):
        if need.marker and not any(need.marker.evaluate({"extra": e}) for e in ("", *extras)):
            continue
        is_for_linux = "linux" in str(need.marker).lower()
        if need.name == "pip":  # conda brings it
            continue
        if not is_for_linux or need.name.startswith("nvidia-dali"):
            installed = importlib.metadata.distribution(need.name)
            found.add(f"{canonicalize_name(need.name)}=={installed.version}")
            found |= pins(installed.requires or [], frozenset(need.extras))
    return found


for extra, texts in requirements().items():
    if extra not in NOT_BACKENDS:
        for family, modality in MODALITIES.items():
            is_in_it = any(library.name == extra for library in modality.libraries.values())
            if modality.readers and is_in_it:
                texts = [*texts, *requirements().get(family, [])]
        lines = (f"      - {pin}\n" for pin in sorted(pins([*texts, "numpy"])))
        Path(__file__).with_name(f"{extra}.yaml").write_text(HEAD + "".join(lines))
