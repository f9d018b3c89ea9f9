"""A profile in the file format of speedscope."""

from cellbench.storage.atomic import encode_json
from cellbench.worker.sampling import Stacks

_SCHEMA = "https://www.speedscope.app/file-format-schema.json"


def as_speedscope(profiles: dict[str, Stacks]) -> bytes:
    """The profiles by their titles."""
    places: dict[tuple[str, str, int], int] = {}
    listed = [
        {
            "type": "sampled",
            "name": title,
            "unit": "none",
            "startValue": 0,
            "endValue": sum(stacks.values()),
            "samples": [
                [places.setdefault((f.function, f.file, f.first_line), len(places)) for f in stack]
                for stack in stacks
            ],
            "weights": list(stacks.values()),
        }
        for title, stacks in profiles.items()
    ]
    frames = [{"name": name, "file": file, "line": line} for name, file, line in places]
    return encode_json({"$schema": _SCHEMA, "shared": {"frames": frames}, "profiles": listed})
