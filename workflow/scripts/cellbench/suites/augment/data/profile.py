"""What a cell keeps of its data: enough to describe it, and to write the code that reads it."""

import glob
import statistics
from collections import Counter
from pathlib import Path

from cellbench.config.settings import expand_home
from cellbench.core.spec import Json
from cellbench.suites.augment.data.manifest import ImageFile, Manifest
from cellbench.suites.augment.settings import AugmentSettings

_USUAL_ENDINGS = (".jpg", ".jpeg", ".png", ".webp")  # the files that were not examined may have any
_MOST_NAMED = 20


def describe_files(files: list[ImageFile]) -> Json:
    by_area = sorted(files, key=lambda file: file.width * file.height)
    sizes = (by_area[0], by_area[len(files) // 2], by_area[-1])
    return {
        "count": len(files),
        "bytes": sum(file.size_bytes for file in files),
        "median_bytes": statistics.median_low(file.size_bytes for file in files),
        "sizes": [[file.width, file.height] for file in sizes],  # smallest, median, largest
        "kinds": dict(Counter(file.kind for file in files).most_common()),
    }


def describe_source(
    settings: AugmentSettings, manifest: Manifest, path: Path, stream: Json
) -> Json:
    if stream:
        shards = stream["shards"]
        keys = {key: stream[key] for key in ("image", "label", "buffer")}
        is_users = "counts" in stream
        # A list of thousands would swell every cell.
        pattern = _pattern(shards)
        return {
            **keys,
            "is_users": is_users,
            **({"pattern": pattern} if pattern else {"shards": shards}),
        }
    folder = expand_home(settings.data).absolute()
    endings = {Path(file.path).suffix.lower() for file in manifest.files}
    if settings.data.casefold() == "sample" or manifest.shards or not folder.is_dir():
        return {
            "folder": str(path.with_name("files")),
            "endings": sorted(endings),
            "is_users": False,
        }
    endings.update(_USUAL_ENDINGS)
    damaged = (name for name in manifest.left_out if Path(name).suffix.lower() in endings)
    # macOS leaves such a file beside each image.
    patterns = dict.fromkeys(
        "._*" if Path(n).name.startswith("._") else glob.escape(n) for n in damaged
    )
    return {
        "folder": str(folder),
        "endings": sorted(endings),
        "include": [*settings.include],
        "exclude": [*settings.exclude, *[*patterns][:_MOST_NAMED]],
        "is_users": True,
    }


def _pattern(shards: list[str]) -> str | None:
    """One that matches these and no others."""
    first = Path(shards[0])
    pattern = f"{glob.escape(str(first.parent))}/*{first.suffix}"
    return pattern if sorted(glob.glob(pattern)) == sorted(shards) else None  # noqa: PTH207
