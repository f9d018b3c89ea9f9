"""`cellbench feed`."""

import argparse
import re
import shlex
from pathlib import Path

from cellbench.suite import (
    AddCommand,
    BadInput,
    Json,
    add_short_options,
    run_short_way,
    split_function,
)

_FLAGS = {"training.recipes": "COMMAND", "training.allow_write": "--allow-write"}
_FLAGS |= {"training.unguarded": "--unguarded", "training.tune_seconds": "--budget SECONDS"}


def add_commands(add: AddCommand) -> None:
    parser = add(feed, "--tune -- python train.py --batch-size 64")
    flag = parser.add_argument
    flag(
        "--tune",
        action="store_true",
        help="also try other workers and threads, and remedies for the step",
    )
    flag("--loader", help="the training loader's variable, data set class or number")
    flag(
        "--allow-write",
        nargs="+",
        action="extend",
        default=[],
        metavar="PATH",
        help="a file or folder that the script may really change",
    )
    flag("--unguarded", action="store_true", help="let the script change any file")
    flag("--budget", metavar="SECONDS", help="for the trials of --tune; 300 unless given")
    add_short_options(parser)
    flag("words", nargs=argparse.REMAINDER, metavar="-- COMMAND", help="or FILE.py:FUNCTION")


def feed(options: argparse.Namespace) -> None:
    """Say whether a training script waits for its data, why, and what helps."""
    words = options.words[1:] if options.words[:1] == ["--"] else options.words
    if not words:
        raise BadInput("give the command that trains, as in: cellbench feed -- python train.py")
    recipe: str | Json = words[0]
    if len(words) > 1 or not split_function(words[0]):
        recipe = {"command": words[0] if len(words) == 1 else _as_command(words)}
        recipe |= {"loader": options.loader} if options.loader else {}
    section = {"recipes": {_name_of(words): recipe}, "tune": options.tune}
    section |= {"allow_write": options.allow_write, "unguarded": options.unguarded}
    section |= {"tune_seconds": options.budget} if options.budget else {}
    run_short_way("feed", {"families": ["training"], "training": section}, options, flags=_FLAGS)


def _as_command(words: list[str]) -> str:
    """A quoted `NAME=a b` would no longer set a variable."""
    parts = (re.fullmatch(r"(\w+=)?(.*)", word, re.DOTALL) for word in words)
    return " ".join(f"{part[1] or ''}{shlex.quote(part[2])}" for part in parts if part)


def _name_of(words: list[str]) -> str:
    script = re.search(r"[^\s/]+(?=\.(py|sh)\b)", " ".join(words))
    return re.sub(r"[^A-Za-z0-9_]", "_", Path(script[0]).name)[:60] if script else "script"
