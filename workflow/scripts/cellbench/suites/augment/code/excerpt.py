"""Copies functions out of cellbench's own files, with all that they need and no import of it.

The files are parsed and never imported, since their libraries may not be installed.
"""

import ast
import copy
import functools
import re
import sys
from dataclasses import dataclass
from types import SimpleNamespace

from cellbench import PACKAGE_ROOT

_OWN = "cellbench."


@dataclass(frozen=True)
class _Module:
    text: bytes
    definitions: dict[str, ast.stmt]
    imports: dict[str, list[ast.Import | ast.ImportFrom]]  # each of one name


@functools.cache
def _read(module: str) -> _Module:
    text = PACKAGE_ROOT.parent.joinpath(*module.split(".")).with_suffix(".py").read_bytes()
    found = _Module(text, {}, {})
    for node in ast.parse(text).body:
        match node:
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.AnnAssign(ast.Name(name))
                | ast.Assign([ast.Name(name)])
            ):
                found.definitions[name] = node
            case ast.Import(aliases) | ast.ImportFrom(_, aliases):
                for alias in aliases:
                    (single := copy.copy(node)).names = [alias]
                    found.imports.setdefault(
                        alias.asname or alias.name.partition(".")[0], []
                    ).append(single)
    return found


class Excerpt:
    def __init__(self) -> None:
        self._imports: set[str] = set()
        self._parts: dict[str, str] = {}
        self._homes: dict[str, str] = {}
        self.constants: list[str] = []  # the parameters that its stages' functions are given

    def add_import(self, line: str) -> None:
        self._imports.add(line)

    def add(self, module: str, name: str) -> str:
        """Returns the name, for use in code."""
        source = _read(module)
        for node in source.imports.get(name, ()):
            if isinstance(node, ast.ImportFrom) and (node.module or "").startswith(_OWN):
                self.add(node.module or "", name)
            else:
                self._imports.add(ast.unparse(node))
        if name in source.definitions and self._homes.get(name) != module:
            assert self._homes.setdefault(name, module) == module, f"two files define {name}"
            text = _without_types(source.text, source.definitions[name])
            self._add_names_in(module, ast.parse(text))
            self._parts[name] = text
        return name

    def parameters(self, module: str, name: str) -> list[str]:
        node = _read(module).definitions[name]
        assert isinstance(node, ast.FunctionDef)
        return [argument.arg for argument in node.args.args]

    def step(self, module: str, operation: str, arguments: SimpleNamespace) -> str:
        """An entry of the module's OPERATIONS as an expression, with its arguments filled in."""
        table = _read(module).definitions["OPERATIONS"]
        assert isinstance(table, ast.AnnAssign) and isinstance(table.value, ast.Dict)
        entries = zip(table.value.keys, table.value.values, strict=True)
        entry = copy.deepcopy(next(v for k, v in entries if k and ast.literal_eval(k) == operation))
        if isinstance(entry, ast.Name):
            listed = ", ".join(
                name for name in self.parameters(module, entry.id) if name != "same_on_batch"
            )
            entry = ast.parse(f"lambda {listed}: {entry.id}({listed})", mode="eval").body
        assert isinstance(entry, ast.Lambda)
        entry.args.args.pop()
        constant = (
            re.sub(r"(?<=[a-z])(?=[A-Z])", "_", operation).upper() + f"_{len(self.constants) + 1}"
        )
        filled = _Filler(arguments, constant).visit(entry if entry.args.args else entry.body)
        self._add_names_in(module, filled)
        if constant in (text := ast.unparse(filled)):
            used = "\n".join(self._parts.values())
            own = (
                f"{k}={v!r}"
                for k, v in vars(arguments).items()
                if re.search(rf"\b(o|affine|jitter)\.{k}\b", used)
            )
            self.constants.append(f"{constant} = SimpleNamespace({', '.join(own)})")
            self.add_import("from types import SimpleNamespace")
        return text

    def _add_names_in(self, module: str, tree: ast.AST) -> None:
        bound = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
        for node in ast.walk(tree):
            if (
                isinstance(node, ast.Name)
                and isinstance(node.ctx, ast.Load)
                and node.id not in bound
            ):
                self.add(module, node.id)

    def import_blocks(self) -> tuple[str, str]:
        """Of the standard library, and of the rest."""
        lines = sorted(self._imports, key=lambda line: (line.startswith("from"), line.lower()))
        own = [
            line for line in lines if line.split()[1].partition(".")[0] in sys.stdlib_module_names
        ]
        return "\n".join(own), "\n".join(line for line in lines if line not in own)

    def parts(self) -> list[str]:
        return list(self._parts.values())


class _Filler(ast.NodeTransformer):
    def __init__(self, arguments: SimpleNamespace, constant: str) -> None:
        self._arguments, self._constant = arguments, constant

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == "o":
            return ast.parse(repr(getattr(self._arguments, node.attr)), mode="eval").body
        return self.generic_visit(node)

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._constant, ast.Load()) if node.id == "o" else node


def _without_types(text: bytes, definition: ast.stmt) -> str:
    """Its source with its comments. The types would bring half of cellbench along."""
    starts = [0, *(match.end() for match in re.finditer(b"\n", text))]

    def span(node: ast.expr | ast.stmt) -> tuple[int, int]:
        assert node.end_lineno and node.end_col_offset is not None
        return starts[node.lineno - 1] + node.col_offset, starts[
            node.end_lineno - 1
        ] + node.end_col_offset

    cuts = []
    for node in ast.walk(definition):
        if isinstance(node, ast.FunctionDef) and node.returns:
            cuts.append((text.rindex(b" ->", 0, span(node.returns)[0]), span(node.returns)[1]))
        elif isinstance(node, ast.arg | ast.AnnAssign) and node.annotation:
            begin, end = span(node.annotation)
            cuts.append((text.rindex(b":", 0, begin), end))
    first = min(node.lineno for node in [definition, *getattr(definition, "decorator_list", ())])
    kept, end = [], span(definition)[1]
    for cut_begin, cut_end in sorted(cuts, reverse=True):
        kept.append(text[cut_end:end])
        end = cut_begin
    source = b"".join([text[starts[first - 1] : end], *reversed(kept)]).decode()
    return re.sub(r"  # (type: ignore|noqa).*", "", source)
