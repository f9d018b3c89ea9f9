"""Fetches a file from the web into the cache."""

import http.client
import json
import os
import shutil
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path, PurePosixPath

from cellbench.core.atomic import encode_json, replace_file
from cellbench.core.errors import BadInput, say
from cellbench.core.extras import is_installed
from cellbench.core.lock import file_lock
from cellbench.core.spec import digest

_SILENCE_SECONDS = 60
_PASSING_FAULTS = (429, 500, 502, 503, 504)
# What a server says of a file's version, and the header that asks whether that still holds.
_VERSION_HEADERS = {"ETag": "If-None-Match", "Last-Modified": "If-Modified-Since"}


def is_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://", "gs://"))


def download(address: str, cache: Path, *, asks_again: bool = False) -> Path:
    """The file at an address. With `asks_again`, a cached copy is replaced if it has changed."""
    name = PurePosixPath(urllib.parse.urlsplit(address).path).name.lstrip(".")[-100:] or "file"
    path = cache.absolute() / "downloads" / digest(address)[:16] / name
    with file_lock(path.with_name(".lock"), f"another run that is fetching {name}"):
        try:
            if asks_again or not path.exists():
                _fetch_patiently(address, path)
        except (OSError, ValueError, http.client.HTTPException) as error:
            path.with_name(".partial").unlink(missing_ok=True)
            problem = f"{address} cannot be fetched ({getattr(error, 'reason', None) or error})"
            is_refused = isinstance(error, urllib.error.HTTPError) and not (
                error.code >= 500 or error.code in _PASSING_FAULTS
            )
            if is_refused or not path.exists():
                raise BadInput(
                    f"{problem}. Check the address, or fetch the file yourself and give its path."
                ) from None
            say(f"Warning: {problem}, so the copy in the cache is used.")
    return path


def _fetch_patiently(address: str, path: Path) -> None:
    """Asks a private bucket again with the user's credentials, and waits out a server's fault."""
    token, pauses_seconds = os.environ.get("CLOUDSDK_AUTH_ACCESS_TOKEN"), [4, 1]
    while True:
        try:
            return _fetch(_request(address, token), path)
        except urllib.error.HTTPError as error:
            is_private = error.code in (401, 403) and address.lower().startswith("gs://")
            if is_private and not token and (token := _google_token()):
                continue
            if not (error.code in _PASSING_FAULTS and pauses_seconds):
                raise
            time.sleep(pauses_seconds.pop())


def _google_token() -> str | None:
    if os.environ.get("STORAGE_EMULATOR_HOST") or not is_installed("google.auth"):
        return None
    import google.auth.transport.requests

    with suppress(google.auth.exceptions.GoogleAuthError):
        scope = "https://www.googleapis.com/auth/devstorage.read_only"
        credentials, _ = google.auth.default([scope])
        credentials.refresh(google.auth.transport.requests.Request())
        return str(credentials.token)
    return None


def _request(address: str, token: str | None) -> urllib.request.Request:
    if not address.lower().startswith("gs://"):
        return urllib.request.Request(address)
    service = os.environ.get("STORAGE_EMULATOR_HOST") or "https://storage.googleapis.com"
    request = urllib.request.Request(f"{service.rstrip('/')}/{urllib.parse.quote(address[5:])}")
    if token:
        request.add_unredirected_header("Authorization", f"Bearer {token.strip()}")
    return request


def _fetch(request: urllib.request.Request, path: Path) -> None:
    partial, version = path.with_name(".partial"), path.with_name(".version")
    with suppress(OSError, ValueError):
        for name, value in json.loads(version.read_bytes()).items() if path.exists() else ():
            request.add_header(name, value)
    try:
        response = urllib.request.urlopen(request, timeout=_SILENCE_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code == HTTPStatus.NOT_MODIFIED:
            return
        raise
    say(f"Fetching {request.full_url} into {path.parent}")
    with response, partial.open("wb") as file:
        shutil.copyfileobj(response, file)
        if response.length:
            raise OSError("the connection ended before the file did")
    partial.replace(path)
    asked = {
        ask: said for name, ask in _VERSION_HEADERS.items() if (said := response.headers[name])
    }
    replace_file(version, encode_json(asked))
