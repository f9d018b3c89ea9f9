"""Reads protobuf's text format into the form of a YAML document, with the place of each key."""

import ast
import functools
import warnings
from collections.abc import Collection
from typing import Any

import lark

from cellbench.config.yaml_file import MAX_DEPTH, MAX_VALUES, Document, KeyPath
from cellbench.core.errors import BadInput

_GRAMMAR = r"""
    start: field*
    field: WORD (":" value | message | list) ("," | ";")?
    ?value: message | list | text | WORD
    message: "{" field* "}" | "<" field* ">"
    list: "[" (value ","?)* "]"
    text: STRING+
    WORD: /[\w.+-]+/
    STRING: /"(\\.|[^"\\\n])*"|'(\\.|[^'\\\n])*'/
    %ignore /\s+/
    %ignore /#[^\n]*/
"""
_EXPECTED = {
    "COLON": "':'",
    "RBRACE": "'}'",
    "RSQB": "']'",
    "STRING": "quoted text",
    "WORD": "a name",
}

Node = lark.Tree[lark.Token] | lark.Token


class NotTextProto(BadInput):
    """Its syntax is wrong, so it may be YAML."""


def parse_textproto(text: str, origin: str, repeated: Collection[str]) -> Document:
    """The fields named in `repeated` may be given several times, and always give a list."""
    try:
        tree = _parser().parse(text)
    except lark.UnexpectedToken as error:
        found = repr(str(error.token)[:40]) if error.token else "the end of the file"
        wanted = [words for name, words in _EXPECTED.items() if name in error.expected]
        problem = f"expected {' or '.join(wanted) or 'a value'}, but found {found}"
        raise _syntax_error(origin, error, problem) from None
    except lark.UnexpectedCharacters as error:
        raise _syntax_error(origin, error, f"{error.char!r} cannot stand here") from None
    builder = _Builder(origin, repeated)
    return Document(origin, builder.build(tree, ()), builder.lines, builder.columns)


@functools.cache
def _parser() -> lark.Lark:
    return lark.Lark(_GRAMMAR, parser="lalr", propagate_positions=True)


def _syntax_error(origin: str, error: lark.UnexpectedInput, problem: str) -> NotTextProto:
    return NotTextProto(
        f"{origin}, line {error.line}, column {error.column}: {problem}. "
        "Check the brackets, colons and quotes."
    )


class _Builder:
    def __init__(self, origin: str, repeated: Collection[str]) -> None:
        self._origin, self._repeated = origin, repeated
        self.lines: dict[KeyPath, int] = {}
        self.columns: dict[KeyPath, int] = {}

    def build(self, node: Node, keys: KeyPath) -> Any:
        self._mark(node, keys)
        if len(keys) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels or {MAX_VALUES:,} values"
            raise BadInput(f"{self._place(node)}: it has more than {limits}. Make it smaller.")
        if isinstance(node, lark.Token):
            return str(node)
        if node.data == "text":
            return "".join(map(self._unquote, node.children))
        if node.data == "list":
            return [self.build(item, (*keys, at)) for at, item in enumerate(node.children)]
        message: dict[str, Any] = {}
        for field in node.children:
            assert isinstance(field, lark.Tree)
            self._add(message, *field.children, keys=keys)
        return message

    def _add(self, message: dict[str, Any], *name_and_value: Node, keys: KeyPath) -> None:
        name, value = name_and_value
        key = str(name)
        self._mark(name, (*keys, key))
        if key in self._repeated:
            items = message.setdefault(key, [])
            is_list = isinstance(value, lark.Tree) and value.data == "list"
            for item in value.children if is_list and isinstance(value, lark.Tree) else [value]:
                items.append(self.build(item, (*keys, key, len(items))))
        elif key in message:
            raise BadInput(
                f"{self._place(name)}: duplicate key '{key}', first given on line "
                f"{self.lines[*keys, key]}. Keep one of them."
            )
        else:
            message[key] = self.build(value, (*keys, key))

    def _unquote(self, string: Node) -> str:
        try:
            with warnings.catch_warnings(action="ignore"):
                return str(ast.literal_eval(str(string)))
        except (SyntaxError, ValueError):
            raise BadInput(f"{self._place(string)}: has a broken escape. Mend it.") from None

    def _mark(self, node: Node, keys: KeyPath) -> None:
        if keys not in self.lines:
            self.lines[keys], self.columns[keys] = _position(node)

    def _place(self, node: Node) -> str:
        line, column = _position(node)
        return f"{self._origin}, line {line}, column {column}"


def _position(node: Node) -> tuple[int, int]:
    mark = node if isinstance(node, lark.Token) else node.meta
    return getattr(mark, "line", 1), getattr(mark, "column", 1)
