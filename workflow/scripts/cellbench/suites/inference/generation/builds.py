"""What is made of one language model before any cell: its reference, conversions and checks."""

import functools
import math
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from cellbench.suite import (
    CellFailed,
    Family,
    Json,
    Made,
    Program,
    Tool,
    available_mib,
    digest,
    install_command,
)
from cellbench.suites.inference import files
from cellbench.suites.inference.generation.engine_table import (
    LLAMA_CPP,
    ORT_GENAI,
    TRANSFORMERS,
    Traits,
)
from cellbench.suites.inference.generation.prompts import OWN_FILE, read_prompts
from cellbench.suites.inference.settings import (
    FOLDER,
    GGUF,
    GenerationRecipe,
    Source,
    read_source,
)
from cellbench.suites.inference.workshop import SHARING_CORES, TOOL_MIB, Workshop, checked

TOOLS = "cellbench.suites.inference.generation.tools"
_REVISION = 1  # raise it when a change to the tools would alter what they make
_ALONE = math.inf  # the need of a tool that takes all the cores
_BUILDER_IMPORTS = ["onnx_ir", "onnx", *TRANSFORMERS.imports]


@dataclass(frozen=True)
class Weights:
    """In the form that one engine loads."""

    path: str
    files: list[Path]
    digest: str
    facts: Json

    @property
    def size_bytes(self) -> int:
        return sum(file.stat().st_size for file in self.files)

    @property
    def bits(self) -> float:
        """For each weight. A GGUF file also holds a vocabulary, which is not counted."""
        return float(self.facts.get("bits") or 8 * self.size_bytes / self.facts["weights"])


class GenerationBuilds(Workshop):
    _recipe: GenerationRecipe

    def __init__(
        self,
        family: Family,
        name: str,
        model: tuple[GenerationRecipe, Source],
        extras: list[str],
        threads: int,
    ):
        super().__init__(family, name, *model, extras)
        self._threads, self.has_folder = threads, self._source.kind == FOLDER
        self._own_engine = TRANSFORMERS if self.has_folder else LLAMA_CPP
        self.given = functools.cache(self._given)

    def find(self, *, refreshes: bool) -> Path:
        if self.has_folder and refreshes:  # before its weights are fetched
            files.need_hub(self._source, *self._extras)
            with self._as_bad_input():
                _need_a_decoder(files.find_config(self._source, self._recipe, self._place))
        for name in self._recipe.gguf:
            self._find_gguf(name, refreshes)
        return super().find(refreshes=refreshes)

    @functools.cached_property
    def original(self) -> Weights:
        """The reference's: the folder, or else the most precise file."""
        if not self.has_folder:
            named = (self._recipe.model, *self._recipe.gguf)
            return max(map(self.given, named), key=lambda one: one.bits)
        folder = self.find(refreshes=False)
        own = [file for file in files.folder_files(folder, self._recipe) if file.parent == folder]
        with self._as_bad_input():
            _need_a_decoder(files.read_json(folder, "config.json", self._place))
            request = {"path": str(folder), "trust_remote_code": self._recipe.trust_remote_code}
            facts = self._about(own, TRANSFORMERS, "its shape", task="describe_folder", **request)
            _need_memory(
                4 * facts["weights"],
                f"its {facts['weights'] / 1e9:.3g} billion weights in fp32",
                "name only its GGUF files, of which the most precise is then the reference",
            )
            return Weights(str(folder), files.weight_files(folder), self._hash(own), facts)

    @property
    def reference_name(self) -> str:
        return "the original in fp32" if self.has_folder else Path(self.original.path).name

    @functools.cached_property
    def prompts(self) -> Json:
        with self._as_bad_input(file := self._recipe.prompts or OWN_FILE):
            chosen, given = read_prompts(file, self._recipe.max_inputs)
        whose = "your prompts" if self._recipe.prompts else "cellbench's own prompts"
        words = f"{len(chosen):,} of {whose}" if given > len(chosen) else f"{whose} ({given})"
        return {"digest": digest(chosen), "file": str(file.absolute()), "words": words}

    def check(self, tokens: int) -> None:
        """Whether its files are of one model, whose context holds so many tokens."""
        facts = self.original.facts
        for name in (self._recipe.model,) * (not self.has_folder) + self._recipe.gguf:
            own = self.given(name).facts["shape"]
            with self._as_bad_input(name):
                if own != facts["shape"]:
                    raise CellFailed(
                        f"it is another model, with {_describe(own)}, where "
                        f"{self.reference_name} has {_describe(facts['shape'])}; measure it apart"
                    )
        with self._as_bad_input():
            if tokens > (most := facts["context_tokens"] or math.inf):
                raise CellFailed(
                    f"its context holds {most:,} tokens, and the prompt with the new ones has "
                    f"{tokens:,}; ask for fewer prompt tokens or new tokens"
                )

    @functools.cached_property
    def reference(self) -> Made:
        request = {
            "task": "write_reference",
            "module": self._own_engine.module,
            "setup": self.setup(self._own_engine, self.original, "cpu"),
            "prompts": self.prompts["file"],
            "most": self._recipe.max_inputs,
            "context_tokens": self.original.facts["context_tokens"],
            "sources": [self.original.digest, self.prompts["digest"]],
        }
        with self._as_bad_input():
            title = "the reference's replies"
            return checked(self._make_once(self._referee, title, request, _ALONE))

    @property
    def _referee(self) -> Tool:
        return self._own_tool(self._own_engine, has_all_cores=True)

    def setup(self, traits: Traits, weights: Weights, device: str) -> Json:
        """The keywords of its engine, but for the sizes."""
        own = {"path": weights.path, "precision": traits.precision, "device": device}
        trust = {"trust_remote_code": True} if self._recipe.trust_remote_code else {}
        return {**own, "threads": self._threads, **trust}

    def converter(self, traits: Traits) -> Json:
        """What makes a row's weights, as that too decides its speed and its quality."""
        if traits.engine == TRANSFORMERS.engine:
            return {}
        return dict(self._converter(traits).identity["libraries"])

    def converted(self, traits: Traits) -> Weights:
        """Raises CellFailed."""
        if traits.engine == TRANSFORMERS.engine:
            return self.original
        folder, tool = Path(self.original.path), self._converter(traits)
        own = [file for file in files.folder_files(folder, self._recipe) if file.parent == folder]
        request: Json = {"name": self._name, "files": [*map(str, own)], "of": self.original.digest}
        need_mib = TOOL_MIB + 12 * self.original.facts["weights"] / 2**20
        title = f"its form for {traits.engine}_{traits.precision}"
        if traits.engine == ORT_GENAI.engine:
            request |= {"task": "to_ort_genai", "precision": traits.precision}
            request["trust_remote_code"] = self._recipe.trust_remote_code
            made = checked(self._make_once(tool, title, request, need_mib))
            weights = [*Path(made.folder).glob("*.onnx*")]
            return Weights(made.folder, weights, made.digest, self.original.facts)
        llama = self._own_tool(LLAMA_CPP)
        version = llama.identity["libraries"]["llama-cpp-python"]
        fetch = {"task": "fetch_converter", "version": version}
        script = self._make_once(tool, "llama.cpp's converter, which pip fetches", fetch, 0)
        if script.error:
            raise CellFailed(f"pip cannot fetch its converter, so give GGUF files: {script.error}")
        request |= {"task": "to_gguf", "converter": script.folder}
        made = checked(self._make_once(tool, "its form for llama_cpp_f16", request, need_mib))
        if traits.lossy_by:
            request = {"task": "quantise_gguf", "precision": traits.precision, "of": made.digest}
            request["given"] = made.result["served"]
            made = checked(self._make_once(llama, title, request, need_mib))
        file = Path(made.result["served"])
        facts = self._about([file], LLAMA_CPP, "", task="describe_gguf", path=str(file))
        return Weights(str(file), [file], made.digest, facts)

    def compared(self, name: str, program: Program, traits: Traits, weights: Weights) -> Json:
        """With the reference, by the row's own engine. Raises CellFailed."""
        tool = self.tool(name, replace(program, module=TOOLS, revision=_REVISION))
        is_alike = self._family.device_kind == "cpu" and not (traits.lossy_by or program.env)
        is_alike &= tool.identity["libraries"] == self._referee.identity["libraries"]
        if is_alike and weights.digest == self.original.digest:
            counts = (found := self.reference.result)["counts"]
            return found | {
                "sums": [0] * len(counts),
                "same_tops": sum(counts),
                "is_reference": True,
            }
        request = {
            "task": "compare_row",
            "module": traits.module,
            "setup": self.setup(traits, weights, self._family.device_kind),
            "reference": self.reference.folder,
            "sources": [self.reference.digest, weights.digest],
        }
        return checked(self._make_once(tool, f"the quality of {name}", request, _ALONE)).result

    def _find_gguf(self, name: str, refreshes: bool = False) -> Path:
        with self._as_bad_input(name):
            try:
                source = read_source(name)
            except ValueError as error:
                raise CellFailed(str(error)) from None
            if source.kind != GGUF:
                raise CellFailed("its name does not end in .gguf; name a GGUF file")
        files.need_hub(source, *self._extras)
        recipe = GenerationRecipe(model=name)
        return files.find_model(source, recipe, self._place, refreshes=refreshes)

    def _given(self, name: str) -> Weights:
        parts = files.gguf_parts(self._find_gguf(name))
        with self._as_bad_input(name):
            if absent := [part for part in parts if not part.is_file()]:
                raise CellFailed(f"its part {absent[0].name} is missing; put that beside it")
            size_bytes = sum(part.stat().st_size for part in parts)
            _need_memory(size_bytes, "its weights", "name a smaller file")
            title, path = f"a check of {parts[0].name}", str(parts[0])
            try:
                facts = self._about(parts, LLAMA_CPP, title, task="describe_gguf", path=path)
            except CellFailed as fault:
                raise CellFailed(f"{fault}. If it is damaged, fetch or make it again") from None
            return Weights(path, parts, self._hash(parts), facts)

    def _about(self, own: list[Path], traits: Traits, title: str, **request: object) -> Json:
        """Read again only when one of the files has been touched."""
        stats = (file.stat() for file in own)
        request["stamps"] = [[s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino] for s in stats]
        return checked(self._make_once(self._own_tool(traits), title, request, 0)).result

    def _hash(self, own: list[Path]) -> str:
        traits, names = self._own_engine, [*map(str, own)]
        return str(self._about(own, traits, "", task="hash_files", files=names)["digest"])

    def _converter(self, traits: Traits) -> Tool:
        if traits.engine == LLAMA_CPP.engine:
            imports = [*TRANSFORMERS.imports, "sentencepiece"]
            return self._own_tool(replace(TRANSFORMERS, imports=imports))
        return self._own_tool(replace(traits, imports=[*traits.imports, *_BUILDER_IMPORTS]))

    def _own_tool(self, traits: Traits, *, has_all_cores: bool = False) -> Tool:
        program = Program(
            sys.executable,
            TOOLS,
            {} if has_all_cores else SHARING_CORES,
            threads=None,
            revision=_REVISION,
            imports=["numpy", *traits.imports],
            install_command=install_command(sys.executable, *self._extras),
        )
        return self.tool(traits.environment, program)


def _need_a_decoder(config: Json) -> None:
    if config.get("is_encoder_decoder"):
        raise CellFailed(
            f"{config.get('model_type', 'it')} is an encoder-decoder model, and generation is "
            "measured only with a decoder alone; to time its encoder, load that in a function"
        )
    if config.get("quantization_config"):
        raise CellFailed("its weights are quantised, so they are no reference; name the original")
    if config and not files.generates(config):
        raise CellFailed("it generates no text; name it in the family inference")


def _need_memory(size_bytes: float, what: str, remedy: str) -> None:
    if (need_mib := size_bytes / 2**20) > (free_mib := available_mib()):
        raise CellFailed(
            f"it does not fit in memory: {what} take {need_mib / 1024:,.1f} GiB, and "
            f"{free_mib / 1024:,.1f} GiB are free; use a larger machine, or {remedy}"
        )


def _describe(shape: Json) -> str:
    return f"{shape['layers']} layers of width {shape['width']:,} and {shape['tokens']:,} tokens"
