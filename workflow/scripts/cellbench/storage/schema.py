"""Holds a stored document against its schema: NAME.schema.json, beside this file."""

import functools
import json
from collections.abc import Callable
from pathlib import Path

from cellbench.core.spec import Json

_FORMAT = 1


class NewerFormat(ValueError):
    """The document is of a later release."""


def read_document(path: Path, name: str) -> Json:
    """Raises a ValueError that says what is wrong with it, and where."""
    document = parse_document(path, _FORMAT)
    json.dumps(document, allow_nan=False)
    check_schema(document, name)
    return document


def parse_document(path: Path, newest_format: int) -> Json:
    """Without its schema."""
    try:
        document: Json = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise ValueError(f"it is truncated or not JSON ({error})") from None
    version = document.get("format") if isinstance(document, dict) else None
    if isinstance(version, int) and version > newest_format:
        raise NewerFormat(f"it has format {version}, which needs a newer cellbench")
    return document


def check_schema(document: object, name: str) -> None:
    """Raises a ValueError."""
    _compile(name)(document)


@functools.cache
def _compile(name: str) -> Callable[[object], object]:
    # Imported late: the job that writes a record has a time budget.
    import fastjsonschema

    schema = json.loads(Path(__file__).with_name(f"{name}.schema.json").read_bytes())
    check: Callable[[object], object] = fastjsonschema.compile(schema)
    return check
