"""Generates with ONNX Runtime GenAI."""

import functools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy
import onnxruntime_genai as genai


class Engine:
    def __init__(self, path: str, threads: int, context_tokens: int, **_: object) -> None:
        genai.disable_telemetry_events()
        self._path, self._context_tokens = path, context_tokens
        ends = json.loads(Path(path, "genai_config.json").read_bytes())["model"]["eos_token_id"]
        self._ends = ends if isinstance(ends, list) else [ends]
        session = {"session_options": {"intra_op_num_threads": threads}}
        model = {"pad_token_id": -1, "decoder": session}  # or it may mask a token of a prompt
        config = genai.Config(path)
        config.overlay(json.dumps({"model": model}))
        self._model = genai.Model(config)

    def generate(
        self, prompts: list[list[int]], count: int, on_tokens: Callable[[list[int]], None]
    ) -> int:
        generator = self._begin(len(prompts), min_length=len(prompts[0]) + count)
        before = generator.token_count()
        generator.append_tokens(numpy.array(prompts, numpy.int32))
        computed = len(prompts) * (generator.token_count() - before)
        for _ in range(count):
            if generator.is_done():
                break
            generator.generate_next_token()
            on_tokens(generator.get_next_tokens().tolist())
        return int(computed)

    def follow(self, prompt: list[int], count: int, choose: Callable[[Any], int]) -> None:
        generator, tokens = self._begin(1), prompt
        for _ in range(count):
            generator.append_tokens(numpy.array(tokens, numpy.int32))
            tokens = [choose(generator.get_logits()[0, -1])]

    def encode(self, prompt: str | list[dict[str, Any]]) -> list[int]:
        if isinstance(prompt, str):
            return list(self._tokenizer.encode(prompt).tolist())
        if not Path(self._path, "chat_template.jinja").exists():
            return self.encode("\n".join(message["content"] for message in prompt))
        return self.encode(self._tokenizer.apply_chat_template(json.dumps(prompt)))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(numpy.array(tokens, numpy.int32)))

    def is_end(self, token: int) -> bool:
        return token in self._ends

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return genai.Tokenizer(self._model)

    def _begin(self, batch: int, min_length: int = 0) -> Any:
        settings = genai.GeneratorParams(self._model)
        settings.set_search_options(
            batch_size=batch,
            max_length=self._context_tokens,
            min_length=min_length,  # until which it passes over its end token
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            no_repeat_ngram_size=0,
        )
        return genai.Generator(self._model, settings)
