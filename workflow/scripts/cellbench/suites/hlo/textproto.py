"""Reads protobuf's text format into the form of a YAML document, with the place of each key."""

import functools
import re
from collections.abc import Collection
from dataclasses import dataclass, field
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
    WORD: /[+-]?[\w.][\w.+-]*/  // not the lone dash of a YAML list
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

_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)")
_LETTERS = dict(zip(b"abfnrtv\\'\"", b"\a\b\f\n\r\t\v\\'\"", strict=True))
_DEFAULTS = ("", "0")

Node = lark.Tree[lark.Token] | lark.Token


@dataclass(frozen=True)
class TextProto(Document):
    spans: dict[KeyPath, slice] = field(default_factory=dict)  # of each bare value in the text


class NotTextProto(BadInput):
    """Its syntax is wrong, so it may be YAML."""


def parse_textproto(text: str, origin: str, repeated: Collection[str]) -> TextProto:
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
    content = builder.build(tree, ())
    return TextProto(origin, content, builder.lines, builder.columns, spans=builder.spans)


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
        self.spans: dict[KeyPath, slice] = {}

    def build(self, node: Node, keys: KeyPath) -> Any:
        self._mark(node, keys)
        if len(keys) > MAX_DEPTH or len(self.lines) > MAX_VALUES:
            limits = f"{MAX_DEPTH} levels or {MAX_VALUES:,} values"
            raise BadInput(f"{self._place(node)}: it has more than {limits}. Make it smaller.")
        if isinstance(node, lark.Token):
            self.spans[keys] = slice(node.start_pos, node.end_pos)
            return str(node)
        if node.data == "text":
            return b"".join(map(self._unquote, node.children)).decode(errors="replace")
        if node.data == "list":
            return [self.build(item, (*keys, at)) for at, item in enumerate(node.children)]
        message: dict[str, Any] = {}
        for part in node.children:
            assert isinstance(part, lark.Tree)
            self._add(message, *part.children, keys=keys)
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
        elif message.get(key, "") not in _DEFAULTS:  # protobuf cannot tell those from unset
            raise BadInput(
                f"{self._place(name)}: duplicate key '{key}', first given on line "
                f"{self.lines[*keys, key]}. Keep one of them."
            )
        else:
            message[key] = self.build(value, (*keys, key))

    def _unquote(self, string: Node) -> bytes:
        try:
            return _ESCAPE.sub(_unescape, str(string)[1:-1].encode())
        except (ValueError, OverflowError):
            raise BadInput(f"{self._place(string)}: has a broken escape. Mend it.") from None

    def _mark(self, node: Node, keys: KeyPath) -> None:
        if keys not in self.lines:
            self.lines[keys], self.columns[keys] = _position(node)

    def _place(self, node: Node) -> str:
        line, column = _position(node)
        return f"{self._origin}, line {line}, column {column}"


def _unescape(escape: re.Match[bytes]) -> bytes:
    """An octal or hexadecimal one is a byte. One that is unknown stays, as in a pattern's \\w."""
    kind, digits = escape[1][:1], escape[1][1:]
    if kind in b"01234567":
        return bytes([int(escape[1], 8)])
    if kind in b"xuU":
        return bytes([int(digits, 16)]) if kind == b"x" else chr(int(digits, 16)).encode()
    return bytes([_LETTERS[kind[0]]]) if kind[0] in _LETTERS else escape[0]


def _position(node: Node) -> tuple[int, int]:
    mark = node if isinstance(node, lark.Token) else node.meta
    return getattr(mark, "line", 1), getattr(mark, "column", 1)
