"""Changes figures in a baseline file, and leaves every other character, and so each comment.

XLA's files are in flow style, where ruamel.yaml drops comments and joins lines. So this splices.
"""

import codecs
import json
import re
from pathlib import Path

import yaml

from cellbench.config.yaml_file import compose, parse_lenient_yaml, read_text, without_tabs
from cellbench.core.errors import BadInput
from cellbench.storage.atomic import replace_file
from cellbench.suites.hlo.baselines import parse_baselines, value_key
from cellbench.suites.hlo.limits import Baseline

Entries = dict[str, dict[str, Baseline]]


def update_file(path: Path, changes: Entries) -> None:
    path = path.resolve()
    original = path.read_bytes() if path.exists() else b""
    text = without_tabs(read_text(path).replace("\r\n", "\n"), str(path)) if original else ""
    try:
        expected = parse_baselines(parse_lenient_yaml(text, ""))
        for config_id, metrics in changes.items():
            expected.setdefault(config_id, {}).update(metrics)
            for metric, baseline in metrics.items():
                text = _set(text, config_id, metric, baseline)
        if parse_baselines(parse_lenient_yaml(text, "")) != expected:
            raise BadInput("the edit changed something else")
    except BadInput:
        raise BadInput(
            f"{path}: its layout cannot be edited safely, so it is unchanged. "
            "Write out its aliases, or copy the figures in by hand."
        ) from None
    mark = codecs.BOM_UTF8 if original.startswith(codecs.BOM_UTF8) else b""
    replace_file(path, mark + text.replace("\n", "\r\n" if b"\r\n" in original else "\n").encode())


def _set(text: str, config_id: str, metric: str, baseline: Baseline) -> str:
    figures = {value_key(metric): baseline.value, "threshold": baseline.threshold}
    root = compose(text)
    if not isinstance(root, yaml.MappingNode):
        return _joined(text, len(text), f"{config_id}:\n  {metric}: {_flow(figures)}\n")
    metrics = _child(root, config_id)
    if metrics is None:
        return _append(text, root, config_id, metric, figures)
    if not isinstance(metrics, yaml.MappingNode):  # a key with nothing under it
        return _splice(text, metrics, f" {_flow({metric: figures})}")
    entry = _child(metrics, metric, is_any_case=True)
    if entry is None:
        return _append(text, metrics, metric, None, figures)
    value = _child(entry, value_key(metric))
    assert value
    return _splice(text, value, repr(baseline.value))


def _child(mapping: yaml.Node, key: str, *, is_any_case: bool = False) -> yaml.Node | None:
    children = {k.value.strip().upper() if is_any_case else k.value: v for k, v in mapping.value}
    return children.get(key)


def _append(
    text: str, mapping: yaml.MappingNode, key: str, inner: str | None, figures: dict[str, float]
) -> str:
    indent = " " * (mapping.value[0][0].start_mark.column if mapping.value else 2)
    if not mapping.flow_style:
        value = f"\n{indent}  {inner}: " if inner else " "
        line_end = re.compile(r"\n|\Z").search(text, _end(mapping))
        assert line_end
        return _joined(text, line_end.end(), f"{indent}{key}:{value}{_flow(figures)}\n")
    entry = f"{json.dumps(key)}: {json.dumps({inner: figures} if inner else figures)}"
    closing = mapping.end_mark.index - 1
    end = _end(mapping.value[-1][1]) if mapping.value else closing
    gap = text[end:closing]
    comma = "," if mapping.value and "," not in re.sub(r"#.*", "", gap) else ""
    kept = gap.rstrip()
    return f"{text[:end]}{comma}{kept}\n{indent}{entry}{gap[len(kept) :]}{text[closing:]}"


def _end(node: yaml.Node) -> int:
    """A block's own end mark lies after the comments that lead into the next key."""
    is_block = isinstance(node, yaml.MappingNode) and not node.flow_style
    return _end(node.value[-1][1]) if is_block else int(node.end_mark.index)


def _splice(text: str, node: yaml.Node, replacement: str) -> str:
    return text[: node.start_mark.index] + replacement + text[node.end_mark.index :]


def _joined(text: str, at: int, lines: str) -> str:
    before = text[:at]
    return before + ("\n" if before and not before.endswith("\n") else "") + lines + text[at:]


def _flow(value: object) -> str:
    return json.dumps(value).replace('"', "")
