"""What is made of one model before any cell: its reference outputs, export and compilations."""

import functools
import json
import math
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from cellbench.suite import (
    BadInput,
    CellFailed,
    Family,
    Json,
    Made,
    Program,
    Tool,
    available_mib,
    digest,
    hash_file,
    install_command,
    need_extra,
    usable_cores,
)
from cellbench.suites.inference import files, inputs
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.settings import FOLDER, FUNCTION, ONNX, Recipe, Source

TOOLS = "cellbench.suites.inference.tools"
_REVISION = 3  # raise it when a change to the tools would alter what they make
_TOOL_MIB, _COPIES_OF_A_MODEL = 1500, 5  # what one build may hold
_SHARING_CORES = {"OMP_WAIT_POLICY": "PASSIVE"}  # or a waiting thread would take another's core


def tool_environments(recipe: Recipe, source: Source) -> list[str]:
    needs_torch = source.kind != ONNX or (recipe.inputs and not inputs.are_arrays(recipe.inputs))
    return ["onnxruntime"] * (source.kind == ONNX) + ["export"] * bool(needs_torch)


def side_by_side(jobs: list[Callable[[], Json]]) -> list[Json]:
    from multiprocessing.pool import ThreadPool  # whose threads do not hold up an interrupt

    with ThreadPool(max(1, min(len(jobs), 32))) as pool:
        return pool.map(lambda job: job(), jobs, 1)


class Builds:
    def __init__(
        self, family: Family, name: str, recipe: Recipe, source: Source, extras: list[str]
    ):
        """`extras` are all that the run needs, so that one command installs what is lacking."""
        self._family, self._name, self._recipe, self._source = family, name, recipe, source
        self._place, self._extras = family.place("recipes", name), extras
        self._made: dict[str, Made] = {}
        self._locks: dict[str, threading.Lock] = {}

    def find(self, *, refreshes: bool) -> Path:
        if self._source.repository:
            need_extra("hub", "huggingface_hub", "a model on the hub", *self._extras)
        return files.find_model(self._source, self._recipe, self._place, refreshes=refreshes)

    @functools.cached_property
    def model(self) -> Json:
        """All that a process needs to load it."""
        path, recipe = self.find(refreshes=False), self._recipe
        for kind, file in (("inputs", recipe.inputs), ("labels", recipe.labels)):
            if file and not (file.is_file() or (kind == "inputs" and file.is_dir())):
                raise BadInput(f"{self._place}: its {kind} {file} do not exist. Check the path.")
        processor = None if self._source.kind == FUNCTION else files.processor_folder(path)
        config, pooling = (
            self._read(processor, n) for n in ("config.json", "1_Pooling/config.json")
        )
        if (recipe.sequence_length or 0) > (
            most := config.get("max_position_embeddings", math.inf)
        ):
            raise BadInput(f"{self._place}: it takes up to {most} tokens. Lower sequence_length.")
        is_headless = "pretrained_cfg" in config and config.get("num_classes") == 0
        return {
            **recipe.model_dump(exclude={"model", "tolerance", "labels"}),
            "inputs": recipe.inputs and str(recipe.inputs.absolute()),
            "outputs": recipe.outputs or ("embeddings" if is_headless else None),
            "kind": self._source.kind,
            "path": str(path),
            "function": self._source.function,
            "processor": processor and str(processor),
            "pools_first_token": bool(pooling.get("pooling_mode_cls_token")),
        }

    @property
    def libraries(self) -> list[str]:
        """Those that load it, or its processor."""
        if self._source.kind == FUNCTION:
            return []
        is_timm = "pretrained_cfg" in self._read(self.model["processor"], "config.json")
        return ["timm" if is_timm else "transformers"]

    @functools.cached_property
    def artifact(self) -> Json:
        path, recipe, found = Path(self.model["path"]), self._recipe, Json()
        with self._as_bad_input():
            if recipe.inputs:
                found["inputs"] = inputs.identify(recipe.inputs, recipe.max_inputs)
                found["max_inputs"] = recipe.max_inputs
            if self._source.kind == FOLDER:
                return found | {"weights": _hash(path, files.folder_files(path, recipe))}
            if folder := self.model["processor"]:
                found["processor"] = _hash(Path(folder), files.processor_files(Path(folder)))
            log = self._family.config.shared.results.root / "logs" / f"model-{self._name}.log"
            code = self.reader.identity["sources"]
            found |= self.reader.run({"task": "identify", "model": self.model}, log)
            return found | ({"code": digest(code)} if code else {})

    @functools.cached_property
    def capture(self) -> Made:
        """Its inputs' layout, inputs to export and calibrate with, and a function's weights."""
        request: Json = {"task": "capture", "processed": ""}
        with self._as_bad_input():
            if self._recipe.inputs and not inputs.are_arrays(self._recipe.inputs):
                imports = ["torch", "PIL", *self.libraries]
                processed = self._make(self._own_tool("processor", imports), "its real inputs", {})
                request |= {"processed": _checked(processed).folder, "sources": processed.digest}
            made = _checked(self._make(self.reader, "the layout of its inputs", request))
            shapes = [one["shape"] for one in made.result["inputs"].values()]
            for key, count in (("image_size", 2), ("sequence_length", 1)):
                if (size := self.model[key]) and all(own.count(size) < count for own in shapes):
                    raise CellFailed(f"{key} is {size}, but its inputs are {shapes}; leave it out")
        return made

    @functools.cached_property
    def labels(self) -> list[int] | None:
        """Of the real inputs that are used."""
        found, recipe = self.capture.result, self._recipe
        if not (recipe.labels and recipe.inputs):
            return None
        config = self._read(self.model["processor"], "config.json")
        names = config.get("id2label") or dict(enumerate(config.get("label_names") or ()))
        with self._as_bad_input():
            if not (classes := found["reading"].get("classes")):
                raise CellFailed("it gives no one class for an input, so leave the labels out")
            images = inputs.list_images(recipe.inputs) if recipe.inputs.is_dir() else []
            known = {str(name): int(at) for at, name in names.items()}
            every = inputs.read_labels(
                recipe.labels, found["real"]["given"], images, classes, known
            )
        return [every[at] for at in found["real"]["places"]]

    @property
    def timed_on(self) -> str:
        if not (real := self.capture.result["real"]):
            return "generated inputs"
        count, given = len(real["places"]), real["given"]
        return f"{count:,}{f' of the {given:,}' * (given > count)} real inputs"

    @property
    def exporter(self) -> Json:
        """What made the ONNX file, as that too decides a row's speed."""
        return {} if self._source.kind == ONNX else self._exporter.identity["libraries"]

    @property
    def reader(self) -> Tool:
        if self._source.kind == ONNX:
            return self._own_tool("onnx_file", ["onnx", "onnxruntime"])
        return self._own_tool("torch_module", ["torch", *self.libraries])

    @property
    def own_files(self) -> list[Path]:
        """Those with its weights, as it was given. An ONNX file comes before its external ones."""
        if self._source.kind == FOLDER:
            return files.weight_files(Path(self.model["path"]))
        return list(map(Path, self.capture.result["files"]))

    def assignment(self, program: Program, name: str, setup: Json, defers: bool) -> Json:
        """For a measuring process. Its `error` is why it cannot run. Empty if it was deferred."""
        runtime, captured, batch = RUNTIMES[program.backend], self.capture.folder, setup["batch"]
        given = str(self.own_files[0]) if self._source.kind == ONNX else self.model["path"]
        setup = {**setup, "model": self.model, "captured": captured, "served": given}
        size_bytes, steps = sum(file.stat().st_size for file in self.own_files), list[Made]()

        def after(sources: list[Made], **request: object) -> Json:
            """If what it is made from is rebuilt and comes out otherwise, it is made again too."""
            digests = [one.digest for one in (self.capture, *sources)]
            return {**request, "captured": captured, "sources": digests}

        if runtime.reads_onnx and self._source.kind != ONNX:
            steps.append(
                made := self._make(self._exporter, "the ONNX export", after([], task="export"))
            )
            if made.error:
                return {"error": f"the ONNX export failed: {made.error}"}
            setup["served"], size_bytes = made.result["served"], sum(made.sizes.values())
        request = after([], task="examples", batch=batch, served=given)
        examples = self._make(self.reader, f"the reference outputs for batch {batch}", request)
        if examples.error:
            return {"error": f"the model itself fails at batch {batch}: {examples.error}"}
        setup |= {"examples": examples.folder, "exported": setup["served"]}
        setup["precision"] = runtime.precision
        tool = self.tool(name, replace(program, module=f"{TOOLS}.runtime", revision=_REVISION))
        if runtime.converts:
            request = after(
                steps, task="convert", backend=program.backend, exported=setup["served"]
            )
            steps.append(made := self._make(tool, f"its form for {name}", request))
            if made.error:
                return {"error": f"it cannot convert the model: {made.error}"}
            setup["served"], size_bytes = made.result["served"], sum(made.sizes.values())
        if runtime.compiles:
            request = after(steps, task="compile", backend=program.backend, setup=setup)
            if defers and runtime.compiles_slowly and not tool.has_made(self._whole(request)):
                return {}
            steps.append(made := self._make(tool, f"{name} at batch {batch}", request))
            if made.error:
                return {"error": f"it cannot compile the model: {made.error}"}
            setup = {**setup, "compiled": made.result["compiled"]}
        return {
            "setup": setup,
            "size_bytes": size_bytes,
            "build_seconds": sum(step.result["seconds"] for step in steps),
            "notes": [note for one in (self.capture, *steps) for note in one.result["notes"]],
        }

    def tool(self, name: str, program: Program) -> Tool:
        """Each reads its identity once."""
        tools = self._family.config.memo.setdefault("inference tools", {})
        if (key := f"{name} {program}") not in tools:
            is_own = (
                name in self._family.entries
                and program.backend == self._family.entries[name].backend
            )
            tools.setdefault(key, Tool(self._family, name, program, on_device=is_own))
        tool: Tool = tools[key]
        return tool

    def _make(self, tool: Tool, title: str, request: Json) -> Made:
        key = digest([tool.identity, request := self._whole(request)])
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._made:
                with self._room:
                    self._made[key] = tool.make(f"{self._name}: {title}", request)
        return self._made[key]

    def _whole(self, request: Json) -> Json:
        return {**request, "model": self.model, "artifact": self.artifact}

    @property
    def _room(self) -> threading.Semaphore:
        """For as many builds as the cores and the memory allow. A GPU takes one."""
        is_known = "capture" in vars(self) and self._family.device_kind == "cpu"
        size_mib = sum(file.stat().st_size for file in self.own_files) / 2**20 if is_known else 0
        fit = available_mib() // (_TOOL_MIB + _COPIES_OF_A_MODEL * size_mib) if is_known else 1
        room = threading.Semaphore(int(max(1, min(len(usable_cores()), fit))))
        shared: threading.Semaphore = self._family.config.memo.setdefault(f"room {is_known}", room)
        return shared

    @property
    def _exporter(self) -> Tool:
        return self._own_tool("torch_module", ["torch", "onnx", "onnxscript", *self.libraries])

    def _own_tool(self, module: str, imports: list[str]) -> Tool:
        program = Program(
            sys.executable,
            f"{TOOLS}.{module}",
            _SHARING_CORES,
            threads=None,
            revision=_REVISION,
            imports=imports,
            source=self._source.path if self._source.kind == FUNCTION else None,
            install_command=install_command(sys.executable, *self._extras),
        )
        return self.tool("onnxruntime" if module == "onnx_file" else "export", program)

    def _read(self, folder: str | Path | None, name: str) -> Json:
        if not (folder and (file := Path(folder, name)).is_file()):
            return {}
        try:
            return dict(json.loads(file.read_bytes()))
        except (ValueError, TypeError) as error:
            raise BadInput(f"{self._place}: {file} is damaged ({error}). Mend it.") from None

    @contextmanager
    def _as_bad_input(self) -> Iterator[None]:
        try:
            yield
        except CellFailed as fault:
            raise BadInput(f"{self._place}: {self._recipe.model}: {fault}.") from None


def _checked(made: Made) -> Made:
    if made.error:
        raise CellFailed(made.error)
    return made


def _hash(folder: Path, own: list[Path]) -> str:
    return digest({str(file.relative_to(folder)): hash_file(file) for file in own})
