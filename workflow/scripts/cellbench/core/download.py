"""Fetches a file from the web into the cache."""

import http.client
import shutil
import urllib.parse
import urllib.request
from pathlib import Path, PurePosixPath

from cellbench.core.errors import BadInput, say
from cellbench.core.lock import file_lock
from cellbench.core.spec import digest

_SILENCE_SECONDS = 60


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://", "gs://"))


def download(address: str, cache: Path) -> Path:
    """The file at an address, fetched only if the cache lacks it."""
    name = PurePosixPath(urllib.parse.urlsplit(address).path).name.lstrip(".")[-100:] or "file"
    path = cache / "downloads" / digest(address)[:16] / name
    with file_lock(path.with_name(".lock"), f"another run that is fetching {name}"):
        if not path.exists():
            say(f"Fetching {address} into {path.parent}")
            partial = path.with_name(".partial")
            try:
                _fetch(address, partial)
            except (OSError, ValueError, http.client.HTTPException) as error:
                partial.unlink(missing_ok=True)
                raise BadInput(
                    f"{address} cannot be fetched ({getattr(error, 'reason', None) or error}). "
                    "Check the address, or fetch the file yourself and give its path."
                ) from None
            partial.rename(path)
    return path


def _fetch(address: str, path: Path) -> None:
    with (
        urllib.request.urlopen(address, timeout=_SILENCE_SECONDS) as response,
        path.open("wb") as file,
    ):
        shutil.copyfileobj(response, file)
        if getattr(response, "length", None):
            raise OSError("the connection ended before the file did")
