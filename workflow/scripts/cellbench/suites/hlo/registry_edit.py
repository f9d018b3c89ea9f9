"""Changes baselines in a registry that holds its own, and leaves every other character."""

import codecs
from collections.abc import Mapping
from pathlib import Path

from cellbench.config.yaml_file import KeyPath, read_text
from cellbench.core.errors import BadInput
from cellbench.storage.atomic import replace_file
from cellbench.suites.hlo.registry import parse_registry
from cellbench.suites.hlo.textproto import TextProto


def update_registry(path: Path, values: Mapping[KeyPath, float]) -> None:
    """By the keys of each stat."""
    document = parse_registry(text := read_text(path), str(path))
    spans = document.spans if isinstance(document, TextProto) else {}
    edits = []
    for keys, value in values.items():
        if not (span := spans.get(own := (*keys, "comparison", "baseline", "value"))):
            raise BadInput(
                f"{document.place(own)}: only a bare number in text-proto can be replaced, so the "
                "file is unchanged. Write one there, or copy the figures in by hand."
            )
        edits.append((span.start, span.stop, repr(value)))
    for start, end, figure in sorted(edits, reverse=True):
        text = text[:start] + figure + text[end:]
    mark = codecs.BOM_UTF8 if path.read_bytes().startswith(codecs.BOM_UTF8) else b""
    replace_file(path.resolve(), mark + text.encode())
