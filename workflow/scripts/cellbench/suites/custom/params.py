"""The values of `custom.params`, as a function gets them."""

import json
import re
from decimal import Decimal

from cellbench.config.layers import Layers
from cellbench.config.yaml_file import KeyPath

_JSON_SCALAR = re.compile(r"true|false|-?(0|[1-9]\d{0,17})(\.\d+)?(e[+-]?\d{1,2})?")


def typed_params(value: object, keys: KeyPath, layers: Layers) -> object:
    """A config's values are text. Those that read as JSON's numbers or truths become them."""
    if isinstance(value, dict):
        return {key: typed_params(item, (*keys, key), layers) for key, item in value.items()}
    if isinstance(value, list):
        return [typed_params(item, (*keys, at), layers) for at, item in enumerate(value)]
    if not (isinstance(value, str) and _JSON_SCALAR.fullmatch(value.lower())):
        return value
    typed = json.loads(value.lower())
    is_text = isinstance(typed, float) and layers.is_quoted(keys) and _loses_digits(value, typed)
    return value if is_text else typed


def _loses_digits(text: str, number: float) -> bool:
    """As the version "1.10" does."""
    written, kept = Decimal(text), Decimal(repr(number))
    return written != kept or int(written.as_tuple().exponent) < int(kept.as_tuple().exponent)
