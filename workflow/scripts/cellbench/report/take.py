"""What a reader takes away from an answer."""

from typing import NamedTuple


class Take(NamedTuple):
    """Code, a command or a setting. The page gives it a button that copies it."""

    caption: str
    code: str
