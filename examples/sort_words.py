"""A plain function as a benchmark. config/custom.yaml runs it."""

import random
import string


def build(context):
    """Untimed: make the inputs, and return the step."""
    words = ["".join(random.choices(string.ascii_letters, k=8)) for _ in range(context.batch)]
    return lambda: sorted(words, key=str.casefold)
