"""Reads YAML that people typed, within limits, and remembers the line of each key.

Scalars stay text, apart from null. The settings' own types convert them, so YAML's guesses
(`010` is 8, `1.10` is 1.1, `no` is false) never change a value.
"""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from cellbench.core.errors import BadInput

MAX_BYTES = 2**20
MAX_VALUES = 50_000
MAX_DEPTH = 20

KeyPath = tuple[str | int, ...]

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Document:
    origin: str
    content: Any
    lines: dict[KeyPath, int] = field(default_factory=dict)
    columns: dict[KeyPath, int] = field(default_factory=dict)  # where errors are to name them
    quoted: set[KeyPath] = field(default_factory=set)

    def place(self, keys: KeyPath) -> str:
        found: KeyPath = ()
        for key in keys:  # a list's index is absent where one value stands for the list
            found = (*found, key) if (*found, key) in self.lines else found
        if found in self.columns:
            return f"{self.origin}, line {self.lines[found]}, column {self.columns[found]}"
        return f"{self.origin}, line {self.lines[found]}" if found else self.origin


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path), str(path))


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
    if len(content) > MAX_BYTES:
        raise BadInput(f"{path}: is larger than the limit of 1 MiB. Is it the right file?")
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadInput(f"{path}, line {line}: is not UTF-8 text. Save it as UTF-8.") from None


def parse_lenient_yaml(text: str, origin: str) -> Document:
    """Takes tabs for spaces, and gives a column with each place."""
    return parse_yaml(without_tabs(text, origin), origin, with_columns=True)


def without_tabs(text: str, origin: str) -> str:
    """At the first tab width that makes it valid."""
    for width in (2, 4, 8) if "\t" in text else ():
        with suppress(yaml.YAMLError, UnicodeError):
            _check_limits(text.expandtabs(width), origin)
            return text.expandtabs(width)
    return text.expandtabs(2)


def compose(text: str) -> yaml.Node | None:
    root: yaml.Node | None = yaml.compose(text, Loader=_Loader)
    return root


def parse_yaml(text: str, origin: str, *, with_columns: bool = False) -> Document:
    try:
        _check_limits(text, origin)
        root = compose(text)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        remedy = "Check indentation, brackets and quotes."
        if re.search("[\t\xa0]", "".join(text.splitlines()[max(line - 1, 0) : line + 1])):
            remedy = "Use plain spaces, not tabs or no-break spaces."
        problem = " ".join(filter(None, [error.context, error.problem]))
        place = _place(origin, error.problem_mark, with_columns)
        raise BadInput(f"{place}: not valid YAML: {problem}. {remedy}") from None
    except (yaml.YAMLError, UnicodeError):
        raise BadInput(f"{origin}: holds control characters. Save it as UTF-8 text.") from None
    document = Document(origin, None)
    return replace(document, content=_build(root, (), document, with_columns) if root else None)


def _place(origin: str, mark: Any, with_columns: bool) -> str:
    line, column = (mark.line + 1, mark.column + 1) if mark else (1, 1)
    return f"{origin}, line {line}{f', column {column}' if with_columns else ''}"


def _check_limits(text: str, origin: str) -> None:
    """Measure the document as if its aliases were expanded, without expanding them."""
    values = 0
    opened: list[tuple[str | None, int]] = []
    deepest = [0]
    anchors: dict[str | None, tuple[int, int]] = {}
    for event in yaml.parse(text, Loader=_Loader):
        place = _place(origin, event.start_mark, with_columns=False)
        size, height = 0, 0
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            deepest.append(0)
            size = 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values_before = opened.pop()
            height = deepest.pop() + 1
            anchors[anchor] = (values - values_before, height)
        elif isinstance(event, yaml.ScalarEvent):
            size, height = anchors[event.anchor] = (1, 0)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise BadInput(
                    f"{place}: the alias *{event.anchor} has no finished anchor above it. "
                    "Write the value out."
                )
            size, height = anchors[event.anchor]
        values += size
        deepest[-1] = max(deepest[-1], height)
        if values > MAX_VALUES:
            raise BadInput(
                f"{place}: with its aliases expanded, this holds more than {MAX_VALUES:,} values. "
                "Remove nested aliases or shorten the lists."
            )
        if len(opened) + height > MAX_DEPTH:
            raise BadInput(f"{place}: is nested more than {MAX_DEPTH} levels deep. Flatten it.")


def _build(node: yaml.Node, keys: KeyPath, document: Document, with_columns: bool) -> Any:
    """The node's content. Its places and quotes are noted in the document on the way."""

    def note(keys: KeyPath, mark: Any) -> None:
        document.lines[keys] = mark.line + 1
        if with_columns:
            document.columns[keys] = mark.column + 1

    if keys not in document.lines:
        note(keys, node.start_mark)
    if isinstance(node, yaml.ScalarNode):
        if node.style:
            document.quoted.add(keys)
        return None if node.tag.endswith(":null") else node.value
    if isinstance(node, yaml.SequenceNode):
        items = enumerate(node.value)
        return [_build(item, (*keys, at), document, with_columns) for at, item in items]
    merged: dict[str, Any] = {}
    own: dict[str, Any] = {}
    for key, value in node.value:
        place = _place(document.origin, key.start_mark, with_columns)
        if not isinstance(key, yaml.ScalarNode):
            raise BadInput(f"{place}: a key must be a plain name. Remove the brackets.")
        if key.tag.endswith(":merge"):
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise BadInput(f"{place}: << needs a mapping or an alias of one.")
                merged = {**_build(source, keys, document, with_columns), **merged}
            continue
        if key.value in own:
            raise BadInput(
                f"{place}: duplicate key '{key.value}', first given on line "
                f"{document.lines[*keys, key.value]}. Keep one of them."
            )
        note((*keys, key.value), key.start_mark)
        own[key.value] = _build(value, (*keys, key.value), document, with_columns)
    return {**merged, **own}
