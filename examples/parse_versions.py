"""Parses and sorts version numbers with `packaging`. docs/against.md compares two releases."""

import random

from packaging.version import Version


def build(context):
    texts = [".".join(str(random.randrange(30)) for _ in range(3)) for _ in range(200)]
    return lambda: sorted(map(Version, texts))
