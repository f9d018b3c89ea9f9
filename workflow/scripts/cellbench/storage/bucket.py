"""A folder in Google Cloud Storage. The one module that knows its client."""

import functools
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cellbench.core.errors import CellbenchError
from cellbench.storage.extras import need_extra

_ADDRESS = re.compile(r"gs://([a-z0-9][a-z0-9._-]+)((?:/[\w@+=, -][\w@+=,. -]*)*)/?", re.ASCII)
_COPIES = Path("results-gs")


class BucketError(CellbenchError):
    """After the client's own retries."""


def is_bucket_address(text: object) -> bool:
    return isinstance(text, str) and "://" in text


def check_address(text: str) -> str:
    scheme, _, rest = text.strip().partition("://")
    if not (match := _ADDRESS.fullmatch(f"{scheme.lower()}://{rest}")):
        raise ValueError("write gs://BUCKET/FOLDER, with letters, digits, '-', '_' and inner dots")
    return f"gs://{match[1]}{match[2]}"


def local_copy(address: str) -> Path:
    """One folder for each address, and never one within another."""
    return _COPIES / address.removeprefix("gs://").replace("/", "~")


@dataclass(frozen=True)
class Bucket:
    address: str

    def versions(self, folder: str = "") -> dict[str, str]:
        """For each object below the folder, a text that changes with its content."""
        with self._client() as client:
            found = client.find(self._key(folder), detail=True)
            if not found:
                client.ls(self._key("").partition("/")[0])  # a missing bucket is not an empty one
        start = f"{self._key('')}/"
        return {
            key.removeprefix(start): str(facts.get("md5Hash") or facts["generation"])  # as stored
            for key, facts in found.items()
            if key.startswith(start) and not {"", ".", ".."} & {*key.split("/")}
        }

    def read(self, names: Sequence[str]) -> dict[str, bytes]:
        with self._client() as client:
            contents = client.cat([self._key(name) for name in names]) if names else {}
        return {name: contents[self._key(name)] for name in names}

    def write(self, contents: Mapping[str, bytes]) -> None:
        with self._client() as client:
            for name, content in contents.items():
                client.pipe_file(self._key(name), content, content_type=_media_type(name))

    def create(self, name: str, content: bytes) -> bytes:
        """Write only if absent, and return what is there afterwards."""
        with self._client() as client:
            try:
                return bytes(client.cat_file(self._key(name)))
            except FileNotFoundError:
                pass
            try:
                client.pipe_file(self._key(name), content, mode="create")
            except FileExistsError:
                return bytes(client.cat_file(self._key(name)))
        return content

    def move(self, name: str, new_name: str) -> None:
        with self._client() as client:
            try:
                content = client.cat_file(self._key(name))
            except FileNotFoundError:
                return
            client.pipe_file(self._key(new_name), content)
            client.rm_file(self._key(name))

    def _key(self, name: str) -> str:
        return f"{self.address.removeprefix('gs://')}/{name}".rstrip("/")

    @contextmanager
    def _client(self) -> Iterator[Any]:
        need_extra("gcs", "gcsfs", self.address)
        try:
            yield _file_system(os.environ.get("STORAGE_EMULATOR_HOST"))
        except FileNotFoundError as error:
            raise BucketError(
                f"{self.address}: {error} was not found. Check the bucket's name, and run again."
            ) from None
        except Exception as error:  # the client passes on those of five libraries
            cause = " ".join(str(error).split())[:300] or type(error).__name__
            raise BucketError(
                f"{self.address} cannot be used ({cause}). Check the network and your credentials "
                "(gcloud auth application-default login), and run the same command again."
            ) from None


@functools.cache
def _file_system(emulator: str | None) -> Any:
    os.environ.setdefault("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")  # it would dial gRPC
    logging.getLogger("gcsfs").setLevel(logging.CRITICAL)  # it logs a traceback, then raises
    import gcsfs

    # Left to choose, it would go on without credentials if it found none.
    token = "anon" if emulator else "google_default"
    return gcsfs.GCSFileSystem(token=token, use_listings_cache=False, skip_instance_cache=True)


def _media_type(name: str) -> str:
    return {".html": "text/html", ".json": "application/json"}.get(
        Path(name).suffix, "application/octet-stream"
    )
