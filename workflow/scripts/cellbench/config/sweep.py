"""A list in place of a single setting makes one family for each value: name@workers8."""

import itertools
import math
import re
import typing
from pathlib import PurePath

from cellbench.config.settings import Locate, Model, Settings, parse_settings
from cellbench.core.errors import BadInput
from cellbench.core.spec import Json

MAX_FAMILIES = 256


def expand(family: str, section: object, model: type[Model], locate: Locate) -> dict[str, Model]:
    """The settings of each family that a config section means, by name."""
    if not isinstance(section, dict):
        return {family: parse_settings(model, section, (family,), locate)}
    swept = [key for key in _single_keys(model) if isinstance(section.get(key), list)]
    if not 0 < math.prod(len(section[key]) for key in swept) <= MAX_FAMILIES:
        raise BadInput(
            f"{locate((family, swept[0]))}: a sweep must make 1 to {MAX_FAMILIES} families. "
            f"Change the lists of {', '.join(swept)}."
        )
    families: dict[str, Model] = {}
    for values in itertools.product(*(section[key] for key in swept)):
        chosen = {**section, **dict(zip(swept, values, strict=True))}
        settings = parse_settings(model, chosen, (family,), locate)
        name = _name(family, settings, swept)
        if families.setdefault(name, settings) != settings:
            raise BadInput(
                f"{locate((family, swept[0]))}: two values would both be named {name}. "
                "Rename one, or run them into different results folders."
            )
    return families


def settings_from_name(name: str, section: Json, model: type[Model]) -> Model | None:
    """The settings of a family such as name@workers8, though no sweep in the config makes it."""
    family, *suffixes = name.split("@")
    keys = _single_keys(model)
    matches = [re.fullmatch(f"({'|'.join(keys)})([0-9]+)", suffix) for suffix in suffixes]
    named = {match[1]: match[2] for match in matches if match}
    chosen = {**section, **named}
    if any(isinstance(chosen.get(key), list) for key in keys):
        return None
    settings = parse_settings(model, chosen, (), lambda _: f"the family {name}")
    return settings if _name(family, settings, [k for k in keys if k in named]) == name else None


def _single_keys(model: type[Settings]) -> list[str]:
    return [
        key
        for key, field in model.model_fields.items()
        if typing.get_origin(field.annotation) not in (tuple, dict)
    ]


def _name(family: str, settings: Settings, swept: list[str]) -> str:
    def label(key: str) -> str:
        value = getattr(settings, key)
        if isinstance(value, int):
            return f"{key}{value}"
        return f"{key}-{re.sub(r'[^A-Za-z0-9_-]+', '_', PurePath(str(value)).name)}"

    return "@".join([family, *map(label, swept)])
