"""The prompts on which quality is judged: the user's, or our own."""

import json
from pathlib import Path

from cellbench.suite import CellFailed, Json
from cellbench.suites.inference.inputs import read_lines, spread

Messages = list[Json]
OWN_FILE = Path(__file__).with_name("prompts.txt")
_MOST_BYTES = 2**28
_KINDS = "a UTF-8 text file with one prompt on each line, or a .jsonl file"
_OF_A_LINE = 'a text, {"prompt": TEXT}, or {"messages": [{"role": TEXT, "content": TEXT}]}'


def read_prompts(file: Path, most: int) -> tuple[list[Messages], int]:
    """Up to `most`, at even distances, and how many there are."""
    if not file.is_file():
        raise CellFailed(f"it is no file; give {_KINDS}")
    if file.suffix.lower() in (".json", ".csv", ".tsv", ".parquet"):
        raise CellFailed(f"it cannot serve as prompts; give {_KINDS}")
    if file.stat().st_size > _MOST_BYTES:
        raise CellFailed(f"it is over {_MOST_BYTES // 2**20} MiB; give a part of it")
    if not (lines := read_lines(file)):
        raise CellFailed(f"it is empty; give {_KINDS}")
    if "\0" in lines[0]:
        raise CellFailed("it is not text in UTF-8; save it as that")
    is_json = file.suffix.lower() in (".jsonl", ".ndjson")
    chosen = spread(len(lines), most)
    return [_parse(lines[at], at + 1) if is_json else _asked(lines[at]) for at in chosen], len(
        lines
    )


def _asked(text: object) -> Messages:
    return [{"role": "user", "content": text}]


def _parse(line: str, number: int) -> Messages:
    try:
        given = json.loads(line)
        if isinstance(given, dict):
            given = given.get("messages", given.get("prompt"))
        listed = given if isinstance(given, list) else _asked(given)
        messages = [{key: one[key] for key in ("role", "content")} for one in listed]
        if messages and all(text.strip().encode() for one in messages for text in one.values()):
            return messages
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    raise CellFailed(f"prompt {number} cannot be read; make each line {_OF_A_LINE}")
