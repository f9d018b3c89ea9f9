"""Writes a cell's pipeline as a file of its own, from the very functions that were measured."""

import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import jinja2

from cellbench.core.cell import base_name
from cellbench.core.metrics import describe_quantity
from cellbench.core.record import Record
from cellbench.core.secrets import MASK
from cellbench.core.spec import Json
from cellbench.storage.store import Store
from cellbench.suites.augment.code.excerpt import Excerpt
from cellbench.suites.augment.context import Context, Recipe, Stage, sides_of
from cellbench.suites.augment.decoders.reading import Route, routes_of
from cellbench.suites.augment.libraries import LIBRARIES, Library
from cellbench.suites.augment.loader_settings import chain_settings, graph_settings, torch_settings
from cellbench.suites.augment.operations import OPERATIONS
from cellbench.suites.augment.shares import describe_share, rate_of, shares_of

_SUITE = "cellbench.suites.augment"
_TEMPLATE = jinja2.Environment(
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
).from_string(Path(__file__).with_name("pipeline.py.jinja").read_text("utf-8"))


def code_command(store: Store, record: Record) -> str:
    return shlex.join(["cellbench", "code", str(store.path(record.cell))])


def why_no_code(record: Record) -> str | None:
    library = LIBRARIES.get(record.spec.subject.get("backend", ""))
    if base_name(record.cell.family) != "rgb" or record.sides:
        return "only a plain cell of rgb has such code"
    if not library:
        return "its row is your own function, so you have its code"
    if not library.is_printed:
        return f"{library.name} has no chain to print"
    if library.revision != record.spec.subject.get("revision"):
        return "it was measured with other code than this cellbench has"
    return None


def seeds_like(record: Record, stored: Iterable[Record]) -> list[Record]:
    """Of its row and batch, with its spec. It comes first."""
    own = (one for one in stored if replace(one.cell, seed=record.cell.seed) == record.cell)
    return [record, *(one for one in own if one.spec == record.spec and one.cell != record.cell)]


def write_code(seeds: Sequence[Record]) -> str:
    """Of one row."""
    record = seeds[0]
    library, reading = LIBRARIES[record.spec.subject["backend"]], record.provenance["reading"]
    context, excerpt = _context(record, reading), Excerpt()
    writer = _Writer(library, context, excerpt)
    fields = writer.graph() if library.name == "dali" else writer.loader(reading["format"])
    if reading["format"] == "files":
        excerpt.add(f"{_SUITE}.data.listing", "list_images")
    elif "pattern" in reading["source"]:
        excerpt.add_import("import glob")
    for line in ("import itertools", "import os", "import time", "import torch"):
        excerpt.add_import(line)
    # A secret stays the shell's.
    env = {k: v for k, v in record.spec.subject["env"].items() if MASK not in v}
    for name, variables in _VARIABLES.items():
        env |= variables if name in (library.name, reading["format"], context.decoder) else {}
    rate = f"{describe_quantity(rate_of(seeds), 'samples/s')} over {len(seeds)} seed(s)"
    if shares_of(seeds):
        rate += f",\nas it trained a model. That is {describe_share(seeds)} of the model's own rate"
    return _TEMPLATE.render(
        record=record,
        rate=rate,
        context=context,
        source=reading["source"],
        env=env,
        imports=excerpt.import_blocks(),
        excerpt=excerpt,
        **fields,
    )


_VARIABLES = {
    "albumentationsx": {"ALBUMENTATIONS_NO_TELEMETRY": "1", "ALBUMENTATIONS_OFFLINE": "1"},
    "parquet": {"HF_UPDATE_DOWNLOAD_COUNTS": "0"},
    "pyvips": {"VIPS_CONCURRENCY": "1"},
}


def _context(record: Record, reading: Json) -> Context:
    def stage(name: str, params: Json, p: float) -> Stage:
        operation = OPERATIONS[name]
        return Stage(name, params, p, operation.is_random(params, p), operation.changes_size)

    work, cell = record.spec.work, record.cell
    settings = {k: v for k, v in work["settings"].items() if k not in ("format", "page_cache")}
    settings |= sides_of(settings["size"])
    return Context(
        Recipe(cell.recipe, tuple(stage(**one) for one in work["recipe"])),
        cell.seed,
        cell.batch,
        work["device"],
        **settings | {key: reading[key] for key in ("decoder", "own_decoder", "kinds")},
    )


def _keywords(values: Json) -> list[str]:
    return [f"{key}={value!r}" for key, value in values.items()]


class _Writer:
    def __init__(self, library: Library, context: Context, excerpt: Excerpt) -> None:
        self._library, self._context, self._excerpt = library, context, excerpt
        self._module = f"{_SUITE}.backends.{library.module}"

    def graph(self) -> Json:
        for name in ("define_pipeline", "decode_dali", "DALIGenericIterator", "fn"):
            self._excerpt.add(self._module, name)
        device_id = 0 if self._context.device == "cuda" else None
        return {
            "kind": "graph",
            "steps": [f"({self._step(one)}, {one.p!r})" for one in self._context.recipe.stages],
            "on_device": self._library.on_device,
            "settings": _keywords({**graph_settings(self._context), "device_id": device_id}),
        }

    def loader(self, format_name: str) -> Json:
        context, recipe, excerpt = self._context, self._context.recipe, self._excerpt
        split = recipe.split_for_device() if self._library.on_device else (recipe.sample_stages, ())
        routes = routes_of(self._library, context)[:1]
        if (
            routes[0].decoder.module != "pillow"
        ):  # the files that were not measured may be of any kind
            routes += routes_of(self._library, replace(context, decoder="pillow"))
        decoders = list(map(self._decoder, routes))
        if len(decoders) > 1:
            fallback = excerpt.add(f"{_SUITE}.decoders.forms", "with_fallback")
            decoders = [f"{fallback}({', '.join(decoders)})"]
        if format_name != "files":
            excerpt.add(f"{_SUITE}.formats.{format_name}", f"open_{format_name}")
        excerpt.add(f"{_SUITE}.normalize", "Normalize")
        excerpt.add_import("import functools")
        excerpt.add_import("import gc")
        return {
            "kind": format_name,
            "decode": decoders[0],
            "transform": self._chain("chain", split[0], "cpu"),
            "device_stages": self._chain("chain_on_device", split[1], context.device),
            "mixing": self._chain("chain_mixing", recipe.batch_stages, context.device),
            "settings": _keywords(
                {k: v for k, v in torch_settings(context).items() if k != "pin_memory"}
            ),
        }

    def _decoder(self, route: Route) -> str:
        name = self._excerpt.add(route.decoder.module_name, route.decoder.function_name)
        if not (route.least or route.conversion):
            return name
        call = f"{name}(source{f', {route.least!r}' if route.least else ''})"
        if route.conversion:
            call = f"{self._excerpt.add(f'{_SUITE}.decoders.forms', route.conversion)}({call})"
        return f"lambda source: {call}"

    def _step(self, stage: Stage, device: str = "cpu") -> str:
        arguments = self._context.arguments(stage)
        arguments.device = device
        return self._excerpt.step(self._module, stage.name, arguments)

    def _chain(self, name: str, stages: Sequence[Stage], device: str) -> Json | None:
        if not stages:
            return None
        details = [] if self._library.table("STEPS_HAVE_P") else ["p"]
        details += [self._library.table("DEVICE_DETAIL")] if name == "chain_on_device" else []
        steps = []
        for stage in stages:
            parts = [self._step(stage, device), *(repr(getattr(stage, key)) for key in details)]
            steps.append(f"({', '.join(parts)})" if details else parts[0])
        named = self._excerpt.parameters(self._module, self._excerpt.add(self._module, name))
        settings = chain_settings(self._context, self._library.on_device).items()
        return {
            "name": name,
            "steps": steps,
            "settings": _keywords({k: v for k, v in settings if k in named}),
        }
