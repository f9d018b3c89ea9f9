"""Merges the defaults, the user's files and --config, and knows where each value came from."""

import functools
import json
import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cellbench import WORKFLOW_ROOT
from cellbench.config.arguments import ConfigArguments
from cellbench.config.yaml_file import Document, KeyPath, parse_yaml, read_yaml
from cellbench.core.errors import BadInput
from cellbench.core.secrets import MARKED, learn_from
from cellbench.core.spec import Json

DEFAULTS_FILE = WORKFLOW_ROOT / "config" / "config.yaml"
# In a folder with this mark, config/config.yaml is the project's own. Any workflow may have one.
PROJECT_MARK = Path(".cellbench")
PROJECT_FILE = Path("config", "config.yaml")
# A short command's config file is among its results, so it has masks. This holds its true text.
UNMASKED_VARIABLE = "CELLBENCH_UNMASKED_CONFIG"
FLAGS_VARIABLE = "CELLBENCH_FLAGS"  # of a short command, by the keys that they stand for


def project_mark(folder: Path = Path()) -> Path:
    """A short command may have taken its name, for the folder of its results."""
    mark = folder / PROJECT_MARK
    return mark / "project" if mark.is_dir() else mark


@dataclass(frozen=True)
class Layers:
    documents: tuple[Document, ...]
    flags: dict[str, str] = field(default_factory=dict, compare=False)

    @classmethod
    def read(cls, arguments: ConfigArguments, of_suites: Json) -> "Layers":
        shared = read_config_file(DEFAULTS_FILE)
        documents = [replace(shared, content=_merge(of_suites, shared.content))]
        if project_mark().is_file() and PROJECT_FILE.exists():
            project = read_yaml(PROJECT_FILE)
            documents += [read_config_file(PROJECT_FILE)] if project.content else []
        if cache := os.environ.get("CELLBENCH_CACHE"):
            documents.append(Document("CELLBENCH_CACHE", {"cache": cache}))
        unmasked = os.environ.pop(UNMASKED_VARIABLE, "")
        for path in arguments.files:
            documents.append(
                parse_yaml(unmasked, str(path)) if unmasked else read_config_file(path)
            )
        documents += map(_parse_override, arguments.overrides)
        layers = cls(tuple(documents), json.loads(os.environ.pop(FLAGS_VARIABLE, "{}")))
        if mask := MARKED.search(str(layers.merged())):
            origin = next(one.origin for one in documents if mask[0] in str(one.content))
            raise BadInput(f"{origin}: {mask[0]} stands for a secret. Put that in its place.")
        learn_from([document.content for document in documents[1:]])
        return layers

    @staticmethod
    def overridden(content: Json, overrides: list[str]) -> Json:
        """By a short command's --set."""
        above = (_parse_override(text, "--set").content for text in overrides)
        return functools.reduce(_merge, above, content)

    def merged(self) -> Json:
        merged: Json = functools.reduce(_merge, (layer.content for layer in self.documents), {})
        return merged

    def is_set_by_user(self, *names: str) -> bool:
        return any(_depth(layer.content, names) == len(names) for layer in self.documents[1:])

    def is_quoted(self, keys: KeyPath) -> bool:
        """Whether a file gave the value in quotes. Those of --config may be Snakemake's own."""
        return keys in self._giver(keys).quoted

    def locate(self, keys: KeyPath) -> str:
        """The flag, or the file, line and key, that gave a value. It starts an error message."""
        name = ".".join(key for key in keys if isinstance(key, str))
        if typed := [key for key in self.flags if f"{name}.".startswith(f"{key}.")]:
            return self.flags[max(typed, key=len)]
        return f"{self._giver(keys).place(keys)}: {name}"

    def _giver(self, keys: KeyPath) -> Document:
        """Of the layers that reach equally far down the keys, the last one set the value."""
        names = tuple(key for key in keys if isinstance(key, str))
        return max(reversed(self.documents), key=lambda layer: _depth(layer.content, names))


def read_config_file(path: Path) -> Document:
    document = read_yaml(path)
    if not isinstance(document.content, dict):
        raise BadInput(f"{path}: holds no 'key: value' lines. Add a setting, or leave it out.")
    return document


def _parse_override(text: str, flag: str = "--config") -> Document:
    key, equals, value = text.partition("=")
    if not equals:
        raise BadInput(f"{flag} {text}: write KEY=VALUE, as in {flag} device=cpu.")
    is_yaml = value.lstrip().startswith(("{", "[", '"', "'"))
    content = parse_yaml(value, f"{flag} {key}").content if is_yaml else value or None
    # Snakemake takes no key that starts with a digit, so _3d stands for 3d.
    return Document("--config", {re.sub(r"^_(?=\d)", "", key): content})


def _merge(below: Any, above: Any) -> Any:
    if not isinstance(below, dict):
        return above
    if above is None:  # a section whose lines are all commented out
        return below
    if not isinstance(above, dict):
        return above
    return {**below, **{key: _merge(below.get(key), value) for key, value in above.items()}}


def _depth(content: Any, names: tuple[str, ...]) -> int:
    if names and isinstance(content, dict) and names[0] in content:
        return 1 + _depth(content[names[0]], names[1:])
    return 0
