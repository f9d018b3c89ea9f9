"""The names of benchmarks: their folders, and which of them a user means."""

import re
from collections import Counter
from collections.abc import Iterable

from cellbench.core.spec import digest

_WORD = re.compile(r"[^\s()]+")
_LONGEST_NAME = 90


def is_selected(name: str, expression: str) -> bool:
    """As pytest's -k: words that the name holds, joined by and, or and not. Raises ValueError."""

    def truth(word: re.Match[str]) -> str:
        return (
            word[0] if word[0] in ("and", "or", "not") else f" {word[0].lower() in name.lower()} "
        )

    try:
        return bool(eval(_WORD.sub(truth, expression).strip() or "True", {"__builtins__": {}}))
    except (SyntaxError, TypeError, RecursionError, MemoryError):
        raise ValueError("give words, joined by and, or and not") from None


def recipe_names(ids: Iterable[str]) -> dict[str, str]:
    """By id. One that would be long, or like another, ends with a hash of its id."""

    def plain(text: str) -> str:
        head, bracket, params = re.sub(r"^[^:\[(]*/|\.py(?=::|$)", "", text).partition("[")
        words = re.sub(r"[^\w.]+", "-", head.replace("::", ".") + bracket + params, flags=re.ASCII)
        return re.sub(r"\.+", ".", words).strip("-.") or "benchmark"

    def shortened(name: str) -> str:
        """Its end holds the parameters, which tell it from its neighbours."""
        half = (_LONGEST_NAME - 8) // 2
        return name if len(name) <= 2 * half else f"{name[:half]}-{name[-half:]}"

    names = {one: plain(one) for one in ids}
    counts = Counter(map(str.casefold, names.values()))
    return {
        one: name
        if counts[name.casefold()] == 1 and len(name) <= _LONGEST_NAME
        else f"{shortened(name)}-{digest(one)[:6]}"
        for one, name in names.items()
    }


def titles(ids: Iterable[str]) -> dict[str, str]:
    """By id. Each is as its author wrote it, with its file only where two files share it."""
    short = {one: one.partition("::")[2] or one for one in ids}
    counts = Counter(short.values())
    return {one: title if counts[title] == 1 else one for one, title in short.items()}
