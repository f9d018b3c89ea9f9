"""What `rgb` has beyond the other families: decoders, storage formats and cold reads."""

import functools
import os
import re
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import cast

from cellbench.config.settings import expand_home
from cellbench.config.shared import Config
from cellbench.core.cell import Cell
from cellbench.core.demands import Demands
from cellbench.core.errors import BadInput
from cellbench.core.finding import Finding, RowName
from cellbench.core.program import Program, RunSteps
from cellbench.core.spec import Json, hash_file
from cellbench.plan.family import Dataset
from cellbench.storage.download import is_address
from cellbench.storage.extras import install_command, need_extra
from cellbench.suites.augment.context import Context
from cellbench.suites.augment.data.manifest import Manifest, read_manifest
from cellbench.suites.augment.data.pack import ensure_pack
from cellbench.suites.augment.data.profile import describe_files, describe_source
from cellbench.suites.augment.data.shards import FoundShards, find_shards
from cellbench.suites.augment.family import AugmentFamily, kinds_of
from cellbench.suites.augment.formats.epochs import buffer_length, streaming
from cellbench.suites.augment.formats.table import FILES, FORMATS
from cellbench.suites.augment.modalities import MODALITIES
from cellbench.suites.augment.settings import RgbSettings

_WAYS = re.compile(r"@(format|decoder)-[^@]*")


class RgbFamily(AugmentFamily):
    settings: RgbSettings
    settings_model, backends = RgbSettings, tuple(MODALITIES["rgb"].libraries)

    def __init__(self, name: str, settings: RgbSettings, config: Config, device_kind: str) -> None:
        super().__init__(name, settings, config, device_kind)
        self.contest = _WAYS.sub("", name)
        self._is_cold = settings.page_cache == "cold"
        self.view |= {"has_consumer": 1} if settings.consumer else {}
        self._shards = self._find_shards()
        self._format: str = settings.format or (self._shards.format if self._shards else FILES)
        if self._shards:
            is_own = self._format == self._shards.format
            self._shards = replace(self._shards, column=settings.image_column, are_streamed=is_own)
        for own_name, entry in self.entries.items():
            decoder = getattr(entry, "decoder", None) or settings.decoder
            self._loaders[own_name] = replace(
                self._loaders[own_name], decoder=decoder, format=self._format
            )

    def why_unsupported(self, implementation: str, recipe: str) -> str | None:
        _, of_one_size = self._recipes[recipe].split_for_device()
        turning = [stage.name for stage in of_one_size if stage.name in ("Transpose", "Rotate90")]
        if turning and isinstance(self.settings.size, str):
            return f"{turning[0]} would swap the sides of an output that is not square"
        return super().why_unsupported(implementation, recipe)

    def prepare(self) -> Dataset:
        self._need_data_extras()
        from cellbench.suites.augment.data.prepare import prepare_files

        settings, memo = self.settings, self.config.memo
        choice = settings.model_dump(
            include={"data", "sha256", "limit", "selection", "include", "exclude"}
        )
        if (key := repr((choice, self._shards))) not in memo:  # a sweep walks its folder once
            memo[key] = prepare_files("rgb", settings, self.config.shared, self.place, self._shards)
        dataset: Dataset = memo[key]
        if self._format != FILES:
            self._stream(dataset.manifest)
        whys = {name: self._why_left_out(name, dataset) for name in self.entries}
        return replace(dataset, excluded={name: why for name, why in whys.items() if why})

    def work(self, cell: Cell) -> Json:
        work = super().work(cell)
        work["settings"] |= self.settings.model_dump(include={"decoder", "page_cache"})
        work["settings"]["format"] = self._format
        return work

    def assignment(self, cell: Cell, dataset: Dataset) -> Json:
        assignment = super().assignment(cell, dataset)
        context, manifest = assignment["context"], self._manifest(dataset.manifest)
        stream = context["stream"]
        if stream and len(stream["shards"]) < context["workers"]:
            count = len(stream["shards"])
            assignment["notes"].append(
                f"there are {count} shard(s), so only that many workers work"
            )
        assignment["reading"] = {
            **{key: context[key] for key in ("decoder", "own_decoder", "kinds")},
            "format": self._format,
            "shuffle": FORMATS[self._format].shuffle.format(**stream),
            "disk_bytes": stream.get("disk_bytes") or self._profile(dataset.manifest)["bytes"],
            "files": self._profile(dataset.manifest),
            "source": describe_source(self.settings, manifest, dataset.manifest, stream),
        }
        return assignment

    def demands(self, cell: Cell) -> Demands:
        usual = super().demands(cell)
        if not self._settings_of(cell.implementation).consumer:
            return replace(usual, runs_alone=self._is_cold)
        # A share is read against the model's own rate in the same process, so drift cancels there.
        metrics = ["share_of_step", *usual.required_metrics]
        return replace(usual, required_metrics=metrics, runs_alone=True, works_in_silence=True)

    def program(self, cell: Cell, dataset: Dataset | None) -> Program:
        program, name = (
            super().program(cell, dataset),
            self._settings_of(cell.implementation).consumer,
        )
        if not name or ".py:" in name:
            return program
        library, extra = ("timm", "export") if name.startswith("timm:") else ("torchvision",) * 2
        command = f"{program.install_command} && {install_command(program.python, extra)}"
        return replace(
            program, imports=[*dict.fromkeys([*program.imports, library])], install_command=command
        )

    def artifact(self, recipe: str) -> Json | None:
        if ".py:" not in (name := self.settings.consumer or ""):
            return None
        if not (file := Path(name.rpartition(":")[0])).is_file():
            raise BadInput(f"{self.place('consumer')}: {file} does not exist. Check the path.")
        return {"consumer": hash_file(file)}

    def preflight(
        self, cells: Sequence[Cell], dataset: Dataset, run_steps: RunSteps
    ) -> dict[RowName, Finding]:
        """A model that cannot train is the user's to mend, and no fault of a row."""
        if self.settings.consumer and self.name not in self.config.memo.setdefault(
            "trained", set()
        ):
            row = self._loaders[name := cells[0].implementation]
            step = self.settings.model_dump(include={"consumer", "autocast"})
            context = asdict(replace(self._context(cells[0], None), **step, batch=2, compile=False))
            program = replace(row.program(()), module=f"{__package__}.preflight.process")
            steps = [{"kind": "train", "group": [], "context": context}]
            [outcome] = run_steps(name, program, {"backend": row.backend_json()}, steps)
            if error := outcome.get("error"):
                error = error.removeprefix("CellFailed: ").rstrip(".")
                raise BadInput(f"{self.place('consumer')}: it cannot take a step: {error}.")
            self.config.memo["trained"].add(self.name)
        return super().preflight(cells, dataset, run_steps)

    def _settings_of(self, implementation: str) -> RgbSettings:
        return self.settings

    def host_problems(self, cells: Sequence[Cell], dataset: Dataset | None) -> list[str]:
        problems = super().host_problems(cells, dataset)
        if self._is_cold and not hasattr(os, "posix_fadvise"):
            place = self.place("page_cache")
            problems.append(f"{place}: only Linux can drop files from the page cache. Use warm.")
        if self._is_cold and cells and dataset:
            needed = self.settings.window().total_batches * max(cell.batch for cell in cells)
            stream = self._stream(dataset.manifest)
            if needed > (count := stream.get("samples") or kinds_of(dataset.manifest).total()):
                problems.append(
                    f"{self.place('page_cache')}: a cold cell reads no file twice, so it needs "
                    f"{needed:,} images, and there are {count:,}. Raise limit, or lower batch."
                )
        return problems

    def _context(self, cell: Cell, dataset: Dataset | None) -> Context:
        loader, context = self._loaders[cell.implementation], super()._context(cell, dataset)
        context = replace(context, decoder=loader.decoder, is_cold=self._is_cold)
        if not dataset:
            return context
        context = replace(context, own_decoder=loader.own_decoder)
        if not (stream := self._stream(dataset.manifest)):
            return context
        return streaming(context, stream, may_grow=not self.settings.measured_batches)

    def _why_left_out(self, implementation: str, dataset: Dataset) -> str | None:
        if self._shards and self._shards.are_streamed and dataset.left_out:
            name, why = next(iter(dataset.left_out.items()))
            return f"its stream cannot leave out {name} ({why}), which format: files can"
        return self._loaders[implementation].why_unreadable(kinds_of(dataset.manifest))

    def _find_shards(self) -> FoundShards | None:
        settings = self.settings
        if (
            settings.data.casefold() == "sample"
            or is_address(settings.data)
            or "\0" in settings.data
        ):
            return None
        is_shard = settings.format == "webdataset" and not settings.sha256
        try:
            path = expand_home(settings.data).absolute()
            return find_shards(path, settings.include, settings.exclude, is_shard=is_shard)
        except ValueError as error:
            raise BadInput(f"{self.place('data')}: {error}.") from None
        except OSError:  # which the preparation names
            return None

    @functools.cache  # noqa: B019 (a family lives as long as its job)
    def _manifest(self, path: Path) -> Manifest:
        return read_manifest(path)

    @functools.cache  # noqa: B019
    def _profile(self, path: Path) -> Json:
        return describe_files(self._manifest(path).files)

    @functools.cache  # noqa: B019
    def _stream(self, path: Path) -> Json:
        """Its shards, which are packed now if need be. Empty for files."""
        if self._format == FILES:
            return {}
        manifest, own = self._manifest(path), FORMATS[self._format]
        if self._shards and self._shards.are_streamed:
            counts = manifest.shards["samples"]
            found = {key: manifest.shards[key] for key in ("format", "image", "label")}
            found |= {
                "shards": [*counts],
                "counts": [*counts.values()],
                "samples": sum(counts.values()),
            }
        else:
            if own.name == "litdata":
                need_extra(own.name, "litdata", "format: litdata")
            pack = ensure_pack(own.name, manifest.files, path.parent, self.settings.workers)
            found = {"format": own.name, "image": own.image, "label": own.label}
            found |= {"shards": pack.shards, "samples": len(manifest.files)}
        disk_bytes = sum(Path(shard).stat().st_size for shard in found["shards"])
        buffer = buffer_length(found, self.settings.workers)
        return cast(Json, found | {"disk_bytes": disk_bytes, "buffer": buffer})
