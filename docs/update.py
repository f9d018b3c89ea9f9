"""Writes docs/tables.md from the code.

.venv/bin/python docs/update.py
"""

import argparse
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from cellbench import PACKAGE_ROOT, WORKFLOW_ROOT
from cellbench.cli.parser import build_parser
from cellbench.config.layers import DEFAULTS_FILE
from cellbench.core.metrics import METRICS
from cellbench.plan.suites import registry
from cellbench.storage.extras import requirements
from cellbench.suites.augment.catalog import builtin_recipes, more_recipes
from cellbench.suites.augment.context import Recipe
from cellbench.suites.augment.decoders.table import CHOICES
from cellbench.suites.augment.formats.table import FORMATS
from cellbench.suites.augment.libraries import Library
from cellbench.suites.augment.modalities import MODALITIES
from cellbench.suites.augment.operations import OPERATIONS

HEAD = """\
# Tables

Generated from the code by `docs/update.py`: [commands](#commands), [config keys](#config-keys), \
[extras](#extras), [metrics](#metrics), [image libraries](#image-libraries), \
[recipes](#recipes), [operations](#operations) and [the suite interface](#the-suite-interface).
"""
_KEY = re.compile(r"(?m)^(?: *# (?P<above>.*)\n)?( *)(?P<key>\w+):.*?(?:  # (?P<beside>.*))?$")
_IMPORT = re.compile(r"# (.*)\n    from ([\w.]+) import (\([^)]*\)|.*)")


def table(headings: str, rows: Iterable[Iterable[object]]) -> str:
    lines = (" | ".join(str(cell).replace("|", "\\|") for cell in row) for row in rows)
    rule = "---|" * (headings.count("|") + 1)
    return "\n".join([f"| {headings} |", f"|{rule}", *(f"| {line} |" for line in lines)])


def code(names: Iterable[object]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def commands() -> Iterator[str]:
    yield "## Commands"
    [listed] = (a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction))
    for name, parser in listed.choices.items():
        yield from (f"### cellbench {name}", parser.description or "")
        actions = (action for action in parser._actions if action.dest != "help")
        yield table("Argument | Meaning", ((_written(one), one.help or "") for one in actions))


def _written(action: argparse.Action) -> str:
    value = action.metavar or "|".join(action.choices or ()) or action.dest.upper()
    value = "" if action.nargs == 0 else f"{value}{'…' * (action.nargs in ('+', '*'))}"
    return code([" ".join(filter(None, [*action.option_strings[:1], value]))])


def keys() -> Iterator[str]:
    yield "## Config keys"
    shared, cloud = DEFAULTS_FILE.read_text("utf-8").split("\ncloud:\n")
    yield from ("### Shared keys", _keys(yaml.safe_load(shared), _meanings(shared)))
    yield from ("### cloud", _keys(yaml.safe_load(cloud), _meanings(cloud)))
    for suite in registry().suites.values():
        if not suite.defaults or not suite.defaults.is_relative_to(PACKAGE_ROOT):
            continue
        _, *parts = re.split(r"(?m)^(\w+):\n", suite.defaults.read_text("utf-8"))
        first, usual = parts[0], registry().defaults[parts[0]]
        for family, text in zip(parts[::2], parts[1::2], strict=True):
            own = registry().defaults[family]
            yield f"### {family}"
            if family != first:
                lacking = code(key for key in usual if key not in own)
                yield f"It has the keys of `{first}`{f' but for {lacking}' * bool(lacking)}, and:"
                own = {
                    k: v for k, v in own.items() if usual.get(k, ...) != v or k in _meanings(text)
                }
            yield _keys(own, _meanings(parts[1]) | _meanings(text))


def _meanings(text: str) -> dict[str, str]:
    """A key's comment stands beside it, or on the line above."""
    found = ((match["key"], match["beside"] or match["above"]) for match in _KEY.finditer(text))
    return {key: meaning for key, meaning in found if meaning}


def _keys(defaults: dict[str, object], meanings: dict[str, str]) -> str:
    def written(value: object) -> str:
        return "none" if value in (None, [], {}) else code([json.dumps(value).replace('"', "")])

    rows = ((code([key]), written(value), meanings[key]) for key, value in defaults.items())
    return table("Key | Default | Meaning", rows)


def extras() -> Iterator[str]:
    yield "## Extras"
    yield "`feed`, your own functions and drivers, and all that reads results need none."
    project = (WORKFLOW_ROOT / "pyproject.toml").read_text("utf-8")
    remarks = dict(re.findall(r"(?m)^([\w-]+) = \[.*\]  # (.*)", project))
    rows = (
        (code([extra]), ", ".join(re.split("[<>;]", t)[0] for t in texts), remarks.get(extra, ""))
        for extra, texts in requirements().items()
        if extra not in ("", "dev")
    )
    yield table("Extra | Installs | Remark", rows)


def metrics() -> Iterator[str]:
    yield "## Metrics"
    rows = (
        (code([name]), one.unit, "more" if one.more_is_better else "less", one.label)
        for name, one in METRICS.items()
    )
    yield table("Metric | Unit | Better | Meaning", rows)


def libraries() -> Iterator[str]:
    yield "## Image libraries"
    rows = (
        (code([family]), code([name]), code([library.extra]), len(able))
        for family, modality in MODALITIES.items()
        for name, library in modality.libraries.items()
        for able in [
            [r for r in builtin_recipes(family).values() if not library.why_unsupported(r)]
        ]
    )
    yield table("Family | Implementation | Extra | Recipes", rows)
    kinds = ((n, ", ".join(one.reads).replace(" *", "")) for n, one in CHOICES.items())
    yield table("Decoder | Reads", ((code([n]), k.replace("*", "Every kind")) for n, k in kinds))
    shuffles = ((n, one.shuffle.partition(" of {")[0]) for n, one in FORMATS.items())
    yield table("Format | Shuffles", ((code([name]), words) for name, words in shuffles))


def recipes() -> Iterator[str]:
    yield "## Recipes"
    yield (
        "`≈` marks a library whose output is `similar`, not `same`. So is a resize with "
        "antialiasing on AlbumentationsX and Kornia, and a bicubic one without on Pillow and DALI."
    )
    for title, family, own in (
        ("Of rgb", "rgb", builtin_recipes()),
        ("Of rgb, beyond `all`", "rgb", more_recipes("rgb")),
        ("Of volume", "volume", builtin_recipes("volume")),
    ):
        yield f"### {title}"
        rows = ((code([n]), _chain(one), _able(family, one)) for n, one in own.items())
        yield table("Recipe | Stages | Libraries", rows)
    for family in ("9ch", "video"):
        yield f"Of those of `rgb`, `{family}` has {code(builtin_recipes(family))}."


def _chain(recipe: Recipe) -> str:
    def stage(name: str, params: dict[str, object]) -> str:
        values = (f"{key} {json.dumps(value)}".replace('"', "") for key, value in params.items())
        return f"{name} ({', '.join(values)})" if params else name

    every = ((one.name, one.params | ({"p": one.p} if one.p < 1 else {})) for one in recipe.stages)
    return " → ".join(stage(*one) for one in every)


def _able(family: str, recipe: Recipe) -> str:
    def mark(library: Library) -> str:
        names = [stage.name for stage in recipe.stages]
        is_idea = any(OPERATIONS[name].is_only_an_idea for name in names)
        return "≈" * (is_idea or any(name in library.table("SIMILAR") for name in names))

    own = MODALITIES[family].libraries.values()
    return ", ".join(dict.fromkeys(x.name + mark(x) for x in own if not x.why_unsupported(recipe)))


def operations() -> Iterator[str]:
    yield "## Operations"
    yield (
        "Each takes `p`, its probability, unless it changes the size. † marks a range, "
        "`[low, high]`, which is drawn for each sample. Angles and hues are in degrees."
    )
    rows = (
        (
            name,
            ", ".join([*(f"`{k}`†" for k in x.ranges), *(f"`{k}`" for k in x.parameters)]),
            x.meaning,
        )
        for name, x in OPERATIONS.items()
    )
    yield table("Operation | Parameters | Meaning", rows)


def interface() -> Iterator[str]:
    yield "## The suite interface"
    yield "Import these from `cellbench.suite`. Each links to the code, which explains its members."
    rows = []
    for meaning, module, names in _IMPORT.findall((PACKAGE_ROOT / "suite.py").read_text("utf-8")):
        path = Path(*module.split("."))
        file = path / "__init__.py" if (PACKAGE_ROOT.parent / path).is_dir() else f"{path}.py"
        listed = code(re.findall(r"\w+", names))
        rows.append((f"[{listed}](../workflow/scripts/{file})", meaning))
    yield table("Names | What they are", rows)


def write_tables() -> str:
    parts = (commands, keys, extras, metrics, libraries, recipes, operations, interface)
    return "\n\n".join([HEAD.rstrip(), *(text for part in parts for text in part())]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(write_tables(), "utf-8")
