"""Reads baseline files."""

import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, Field

from cellbench.config.settings import Fraction, Settings, match_name, parse_settings
from cellbench.config.yaml_file import Document, KeyPath, parse_lenient_yaml, read_text
from cellbench.core.errors import BadInput
from cellbench.core.metrics import METRICS
from cellbench.suites.hlo.limits import Baseline
from cellbench.suites.hlo.schema import METRIC_NAMES

# The files of a folder of baselines. A manual run's go with the postsubmit ones.
FILE_STEMS = {
    "presubmit": "presubmit_baseline",
    "postsubmit": "postsubmit_baseline",
    "scheduled": "nightly_baseline",
    "manual": "postsubmit_baseline",
}

_NoComma = BeforeValidator(lambda text: text.rstrip(", ") if isinstance(text, str) else text)
_Figure = Annotated[float, Field(ge=0), _NoComma]


class _Entry(Settings):
    baseline_ms: _Figure | None = None
    baseline_gb: _Figure | None = None
    threshold: Annotated[Fraction, _NoComma]


@dataclass(frozen=True)
class Baselines:
    entries: dict[str, dict[str, Baseline]]  # by config_id, then by the registry's metric
    places: dict[str, str]
    files: dict[str, Path]


def unit_of(metric: str) -> str:
    return "GB" if METRICS[METRIC_NAMES[metric]].unit == "MiB" else "ms"


def value_key(metric: str) -> str:
    return f"baseline_{unit_of(metric).lower()}"


def baseline_file(path: Path, workflow: str) -> Path:
    if not path.is_dir():
        return path
    usual, other = (path / f"{FILE_STEMS[workflow]}{suffix}" for suffix in (".yml", ".yaml"))
    return other if other.exists() and not usual.exists() else usual


def read_baselines(path: Path | None, *, may_be_absent: bool = False) -> Baselines:
    found = Baselines({}, {}, {})
    if path is None:
        return found
    files = [*dict.fromkeys(baseline_file(path, workflow) for workflow in FILE_STEMS)]
    if not may_be_absent and not any(file.exists() for file in files):
        what = (
            f"holds none of {', '.join(f.name for f in files)}"
            if path.is_dir()
            else "does not exist"
        )
        raise BadInput(f"{path} {what}. Check hlo.baseline, or write it with cellbench baseline.")
    for file in filter(Path.exists, files):
        document = parse_lenient_yaml(read_text(file), str(file))
        for config_id, metrics in parse_baselines(document).items():
            place = document.place((config_id,))
            if found.places.setdefault(config_id, place) != place:
                raise BadInput(
                    f"{place}: duplicate key '{config_id}', first given at "
                    f"{found.places[config_id]}. Keep one of them."
                )
            found.entries[config_id], found.files[config_id] = metrics, file
    return found


def parse_baselines(document: Document) -> dict[str, dict[str, Baseline]]:
    def locate(keys: KeyPath) -> str:
        return ": ".join([document.place(keys), ".".join(map(str, keys))]).removesuffix(": ")

    def mapping(content: object, keys: KeyPath) -> dict[str, object]:
        if content is not None and not isinstance(content, dict):
            form = "CONFIG_ID: {METRIC: {baseline_ms: 1.5, threshold: 0.3}}"
            raise BadInput(f"{locate(keys)}: is no mapping. Write {form}.")
        return content or {}

    entries: dict[str, dict[str, Baseline]] = {}
    for config_id, metrics in mapping(document.content, ()).items():
        own = entries[config_id] = {}
        for name, content in mapping(metrics, (config_id,)).items():
            keys = (config_id, name)
            metric = match_name(name, [*METRIC_NAMES], "metric", locate(keys))
            if metric in own:
                raise BadInput(f"{locate(keys)}: duplicate key '{metric}'. Keep one of them.")
            entry = parse_settings(_Entry, content, keys, locate)
            given = entry.model_dump(exclude={"threshold"}, exclude_none=True)
            if [*given] != [value_key(metric)]:
                raise BadInput(f"{locate(keys)}: give its value as {value_key(metric)} alone.")
            own[metric] = Baseline(given[value_key(metric)], entry.threshold)
    return entries


def stray_keys(baselines: Baselines, config_ids: Sequence[str]) -> dict[str, str]:
    """For each key that matches no benchmark, a sentence with the nearest config_id."""
    known = set(config_ids)
    return {
        key: f"{place}: matches no benchmark. The nearest config_id is "
        f"{difflib.get_close_matches(key, config_ids, 1, 0)[0]}."
        for key, place in baselines.places.items()
        if key not in known
    }
