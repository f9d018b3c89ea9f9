"""What is made of one model before any cell: its reference outputs, export and compilations."""

import functools
import math
import sys
from dataclasses import replace
from pathlib import Path

from cellbench.suite import (
    BadInput,
    CellFailed,
    Json,
    Made,
    Program,
    Tool,
    digest,
    hash_file,
    install_command,
)
from cellbench.suites.inference import files, inputs
from cellbench.suites.inference.runtime_table import RUNTIMES
from cellbench.suites.inference.settings import FOLDER, FUNCTION, GGUF, ONNX, Recipe, Source
from cellbench.suites.inference.workshop import SHARING_CORES, TOOL_MIB, Workshop, checked

TOOLS = "cellbench.suites.inference.tools"
_REVISION = 3  # raise it when a change to the tools would alter what they make
_COPIES_OF_A_MODEL = 5  # that one build may hold


def tool_environments(recipe: Recipe, source: Source) -> list[str]:
    needs_torch = source.kind != ONNX or (recipe.inputs and not inputs.are_arrays(recipe.inputs))
    return ["onnxruntime"] * (source.kind == ONNX) + ["export"] * bool(needs_torch)


class Builds(Workshop):
    _recipe: Recipe

    @functools.cached_property
    def model(self) -> Json:
        """All that a process needs to load it."""
        path, recipe = self.find(refreshes=False), self._recipe
        for kind, file in (("inputs", recipe.inputs), ("labels", recipe.labels)):
            if file and not (file.is_file() or (kind == "inputs" and file.is_dir())):
                raise BadInput(f"{self._place}: its {kind} {file} do not exist. Check the path.")
        processor = None if self._source.kind == FUNCTION else files.processor_folder(path)
        config, pooling = (
            files.read_json(processor, name, self._place)
            for name in ("config.json", "1_Pooling/config.json")
        )
        if self._source.kind == GGUF or (self._source.kind == FOLDER and files.generates(config)):
            raise BadInput(
                f"{self._place}: {recipe.model} generates text, so one pass would tell little. "
                "Name it in the family generation."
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
        return ["timm" if "pretrained_cfg" in self._config else "transformers"]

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
                request |= {"processed": checked(processed).folder, "sources": processed.digest}
            made = checked(self._make(self.reader, "the layout of its inputs", request))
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
        config = self._config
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
        notes = [note for one in (self.capture, *steps) for note in one.result["notes"]]
        notes += ["this model generates text, but one pass was timed"] * files.generates(
            self._config
        )
        return {
            "setup": setup,
            "size_bytes": size_bytes,
            "build_seconds": sum(step.result["seconds"] for step in steps),
            "notes": notes,
        }

    def _make(self, tool: Tool, title: str, request: Json) -> Made:
        own = self.own_files if "capture" in vars(self) else []
        need_mib = TOOL_MIB + _COPIES_OF_A_MODEL * sum(f.stat().st_size for f in own) / 2**20
        return self._make_once(tool, title, self._whole(request), need_mib)

    def _whole(self, request: Json) -> Json:
        return {**request, "model": self.model, "artifact": self.artifact}

    @property
    def _exporter(self) -> Tool:
        return self._own_tool("torch_module", ["torch", "onnx", "onnxscript", *self.libraries])

    def _own_tool(self, module: str, imports: list[str]) -> Tool:
        program = Program(
            sys.executable,
            f"{TOOLS}.{module}",
            SHARING_CORES,
            threads=None,
            revision=_REVISION,
            imports=imports,
            source=self._source.path if self._source.kind == FUNCTION else None,
            install_command=install_command(sys.executable, *self._extras),
        )
        return self.tool("onnxruntime" if module == "onnx_file" else "export", program)

    @functools.cached_property
    def _config(self) -> Json:
        return files.read_json(self.model["processor"], "config.json", self._place)


def _hash(folder: Path, own: list[Path]) -> str:
    return digest({str(file.relative_to(folder)): hash_file(file) for file in own})
