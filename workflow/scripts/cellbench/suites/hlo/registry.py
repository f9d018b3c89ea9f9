"""Reads a registry of XLA programs, of either schema, in protobuf's text format or in YAML."""

import re
from collections.abc import Iterator
from pathlib import Path

from cellbench.config.settings import Settings, match_name, parse_settings
from cellbench.config.yaml_file import Document, KeyPath, parse_lenient_yaml, read_text
from cellbench.core.errors import BadInput
from cellbench.storage.download import is_address
from cellbench.suites.hlo import bap_schema, schema
from cellbench.suites.hlo.bap_registry import read_targets
from cellbench.suites.hlo.benchmark import Benchmark, usual_metrics
from cellbench.suites.hlo.flags import Flags, add_flag
from cellbench.suites.hlo.textproto import NotTextProto, parse_textproto

_YAML_SIGNS = re.compile(r"^\s*-(\s|--)", re.MULTILINE)


def read_registry(path: Path, root: Path) -> list[Benchmark]:
    """Artifacts' paths start at `root`."""
    if path.suffix.lower() in (".hlo", ".mlir") or path.is_dir():
        raise BadInput(f"{path} is no registry. To run programs without one, set hlo.artifacts.")
    return _Reader(parse_registry(read_text(path), str(path)), root).benchmarks()


def parse_registry(text: str, origin: str) -> Document:
    try:
        return parse_textproto(text, origin, (*schema.REPEATED, *bap_schema.REPEATED))
    except NotTextProto as textproto_error:
        try:
            return parse_lenient_yaml(text, origin)
        except BadInput:
            if _YAML_SIGNS.search(text):
                raise
            raise textproto_error from None


class _Reader:
    def __init__(self, document: Document, root: Path) -> None:
        self._document, self._root = document, root
        self._first_places: dict[str, KeyPath] = {}

    def benchmarks(self) -> list[Benchmark]:
        registry = parse_settings(schema.Registry, self._document.content, (), self._locate)
        if not registry.benchmarks:
            raise BadInput(f"{self._locate(('benchmarks',))}: the list is empty. Add a benchmark.")
        return [
            benchmark
            for index, content in enumerate(registry.benchmarks)
            for benchmark in self._expand(content, ("benchmarks", index))
        ]

    def _expand(self, content: object, keys: KeyPath) -> Iterator[Benchmark]:
        if isinstance(content, dict) and content.keys() & bap_schema.SIGNS:
            for place, benchmark in read_targets(content, keys, self._locate, self._root):
                self._claim(f"config_id {benchmark.config_id}", place)
                yield benchmark
            return
        entry = parse_settings(schema.Entry, content, keys, self._locate)
        self._claim(f"name '{entry.name}'", (*keys, "name"))
        input_format, artifact = self._artifact(entry, (*keys, "input_artifact"))
        list_key = self._spelling(entry, "hardware_targets", keys)
        for index, target_content in enumerate(getattr(entry, list_key)):
            own = (*keys, list_key, index)
            target = parse_settings(schema.Target, target_content, own, self._locate)
            topology = self._topology(target, own)
            metrics = self._names(target, "target_metrics", [*schema.METRIC_NAMES], own)
            workflow_key = self._spelling(target, "run_frequencies", own)
            for workflow in self._names(target, workflow_key, [*schema.WORKFLOWS], own):
                benchmark = Benchmark(
                    name=entry.name,
                    input_format=input_format,
                    artifact=artifact,
                    category=target.hardware_category,
                    hosts=topology.num_hosts,
                    devices=topology.num_devices_per_host,
                    workflow=workflow,
                    metrics=metrics or usual_metrics(target.hardware_category),
                    flags=self._flags({keys: entry, own: target}),
                    labels=entry.github_labels,
                    place=self._locate((*keys, "input_artifact")),
                )
                self._claim(f"config_id {benchmark.config_id}", own)
                yield benchmark

    def _artifact(self, entry: schema.Entry, keys: KeyPath) -> tuple[str, str]:
        given = parse_settings(schema.InputArtifact, entry.input_artifact, keys, self._locate)
        path, address = given.artifact_path, given.artifact_gcs_bucket_path
        if bool(path) == bool(address):
            raise BadInput(
                f"{self._locate(keys)}: give one of artifact_path and artifact_gcs_bucket_path."
            )
        if address and not is_address(address):
            place = self._locate((*keys, "artifact_gcs_bucket_path"))
            raise BadInput(f"{place}: give an address that starts with gs:// or https://.")
        text = path or address or ""
        return given.input_format, text if is_address(text) else str(self._root / text)

    def _topology(self, target: schema.Target, keys: KeyPath) -> schema.Topology:
        own = (*keys, "topology")
        topology = parse_settings(schema.Topology, target.topology or {}, own, self._locate)
        hosts, devices = topology.num_hosts, topology.num_devices_per_host
        for place, claim, truths in (
            ((*own, "multi_host"), topology.multi_host, {hosts > 1}),
            ((*own, "multi_device"), topology.multi_device, {devices > 1, hosts * devices > 1}),
            ((*keys, "multi_device"), target.multi_device, {devices > 1, hosts * devices > 1}),
        ):
            if claim is not None and claim not in truths:
                raise BadInput(
                    f"{self._locate(place)}: does not fit {hosts} host(s) with {devices} "
                    "device(s) each. Correct it, or the counts."
                )
        return topology

    def _flags(self, holders: dict[KeyPath, Settings]) -> Flags:
        flags = Flags()
        for keys, holder in holders.items():
            for key in ("xla_compilation_flags", "runtime_flags"):
                for index, text in enumerate(getattr(holder, key)):
                    try:
                        add_flag(flags, text)
                    except ValueError as error:
                        raise BadInput(f"{self._locate((*keys, key, index))}: {error}") from None
        return flags

    def _names(
        self, holder: Settings, key: str, known: list[str], keys: KeyPath
    ) -> tuple[str, ...]:
        names = enumerate(getattr(holder, key))
        found = (
            match_name(name, known, "value", self._locate((*keys, key, at))) for at, name in names
        )
        return tuple(dict.fromkeys(found))

    def _spelling(self, holder: Settings, key: str, keys: KeyPath) -> str:
        """Which of a list's two names is used."""
        both = (schema.OTHER_SPELLINGS[key], key)
        used = [name for name in both if getattr(holder, name)]
        if len(used) != 1:
            raise BadInput(f"{self._locate(keys)}: give one list, as {both[0]} or as {both[1]}.")
        return used[0]

    def _claim(self, what: str, keys: KeyPath) -> None:
        first = self._first_places.setdefault(what.casefold(), keys)
        if first != keys:
            raise BadInput(
                f"{self._locate(keys)}: duplicate {what}, first given at "
                f"{self._document.place(first)}. Rename or remove one of them."
            )

    def _locate(self, keys: KeyPath) -> str:
        names = [key for key in keys if isinstance(key, str)]
        return ": ".join([self._document.place(keys), *names[-1:]])
