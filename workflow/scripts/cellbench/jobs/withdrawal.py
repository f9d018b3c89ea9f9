"""Takes back the earlier verdict as soon as a gate is asked for, even if its config is broken."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from cellbench.config.layers import DEFAULTS_FILE, PROJECT_FILE, project_mark
from cellbench.config.shared import as_store
from cellbench.config.yaml_file import MAX_BYTES, parse_yaml, read_yaml
from cellbench.core.errors import BadInput
from cellbench.report.verdict import withdraw_verdict
from cellbench.storage.mirror import push

_RESULTS_KEY = re.compile(
    r"""(?:^\ufeff?|[{,])[ \t]*["']?results["']?[ \t]*:\s*("[^"\n]*"|'[^'\n]*'|[^\n,}]+)""",
    re.MULTILINE,
)


def withdraw_earlier_verdict(files: Sequence[Path], overrides: Sequence[str]) -> None:
    """Reads `results` alone, from the same layers as the whole config."""
    project = [PROJECT_FILE] if project_mark().is_file() else []
    layers = [_results_in(file) for file in (DEFAULTS_FILE, *project, *files)]
    for key, _, value in (override.partition("=") for override in overrides):
        if key == "results":
            layers.append(_scalars([value]) if value.startswith(("'", '"')) else [value])
    for name in next(filter(None, reversed(layers))):
        try:
            store = as_store(name)
        except ValueError:  # no run can have written there
            continue
        if store.address or store.verdict_path.exists():
            withdraw_verdict(store)
            push(store)


def _results_in(file: Path) -> list[object]:
    """A file that is not valid YAML is searched as text, and each folder that it names counts."""
    with suppress(BadInput):
        content = read_yaml(file).content
        if isinstance(content, dict):
            return [content["results"]] if content.get("results") else []
    try:
        with file.open(encoding="utf-8", errors="replace") as text:
            return _scalars(_RESULTS_KEY.findall(text.read(MAX_BYTES)))
    except OSError:
        return []


def _scalars(texts: list[str]) -> list[object]:
    values = []
    for text in texts:
        with suppress(BadInput):
            values.append(parse_yaml(text, "results").content)
    return values
