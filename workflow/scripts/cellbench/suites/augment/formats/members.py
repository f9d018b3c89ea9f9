"""Which members of a tar file make a sample, and which of them is meant, as WebDataset has it."""

import re
from collections.abc import Collection

_METADATA = re.compile(r"__[^/]*__(/|$)")
_NAME = re.compile(r"(?P<key>(.*/)?[^.]+)\.(?P<ending>[^/]*)")

NO_LABEL = -1  # which a loss refuses, where 0 would be learnt as a class


def split_name(name: str) -> tuple[str, str] | None:
    """Its sample's key, and all that follows the first dot. None if it belongs to no sample."""
    match = None if _METADATA.match(name) else _NAME.fullmatch(name)
    return (match["key"], match["ending"].lower()) if match else None


def members_ending_in(members: Collection[str], endings: str) -> list[str]:
    """The first of `endings` that is a member. Else all such as rgb.png, for the ending png."""
    wanted = endings.split(";")
    exact = [ending for ending in wanted if ending in members]
    return exact[:1] or [one for one in members if one.endswith(tuple(f".{e}" for e in wanted))]
