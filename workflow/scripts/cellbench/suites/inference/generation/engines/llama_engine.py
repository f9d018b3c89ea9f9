"""Generates with llama.cpp, through its C interface and with the defaults of its own programs."""

import ctypes
from collections.abc import Callable
from typing import Any

import llama_cpp as llama
import numpy
from llama_cpp.llama_chat_format import Jinja2ChatFormatter

_ERROR_LEVEL = 4
_errors: list[str] = []


@llama.llama_log_callback  # type: ignore[untyped-decorator]
def _log(level: int, text: bytes, _: object) -> None:
    _errors.extend([text.decode(errors="replace").strip()] * (level == _ERROR_LEVEL))


def succeed(has_worked: object, task: str) -> None:
    said, _errors[:] = _errors[:1], []
    if not has_worked:
        raise RuntimeError(": ".join([f"llama.cpp cannot {task}", *said]))


def start() -> None:
    llama.llama_log_set(_log, None)
    llama.llama_backend_init()


def load(path: str, **options: object) -> Any:
    start()
    settings = llama.llama_model_default_params()
    for name, value in options.items():
        setattr(settings, name, value)
    succeed(model := llama.llama_model_load_from_file(path.encode(), settings), "load it")
    return model


class Engine:
    def __init__(
        self, path: str, device: str, threads: int, batch: int, context_tokens: int, **_: object
    ) -> None:
        if device == "cuda" and not llama.llama_supports_gpu_offload():
            raise RuntimeError("install llama-cpp-python with CMAKE_ARGS=-DGGML_CUDA=on")
        self._model = load(path, n_gpu_layers=-1 if device == "cuda" else 0)
        self._vocabulary = llama.llama_model_get_vocab(self._model)
        self._size = llama.llama_vocab_n_tokens(self._vocabulary)
        settings = llama.llama_context_default_params()
        settings.n_ctx, settings.n_seq_max = batch * context_tokens, batch
        settings.n_threads = settings.n_threads_batch = threads
        settings.op_offload, settings.swa_full = device == "cuda", False
        self._context = llama.llama_init_from_model(self._model, settings)
        succeed(self._context, "make its cache")
        self._memory = llama.llama_get_memory(self._context)
        self._most = llama.llama_n_batch(self._context)
        self._batch = llama.llama_batch_init(self._most, 0, 1)

    def generate(
        self, prompts: list[list[int]], count: int, on_tokens: Callable[[list[int]], None]
    ) -> int:
        self._forget()
        before, tokens = self._held(len(prompts)), prompts
        for step in range(count):
            chosen = [int(logits.argmax()) for logits in self._append(tokens)]
            on_tokens(chosen)
            if not step:
                computed = self._held(len(prompts)) - before
            tokens = [[token] for token in chosen]
        return computed

    def follow(self, prompt: list[int], count: int, choose: Callable[[Any], int]) -> None:
        self._forget()
        tokens = prompt
        for _ in range(count):
            tokens = [choose(self._append([tokens])[0])]

    def encode(self, prompt: str | list[dict[str, Any]]) -> list[int]:
        template = llama.llama_model_chat_template(self._model, None)
        if isinstance(prompt, str):
            text = prompt
        elif template:
            ends = llama.llama_vocab_eos(self._vocabulary), llama.llama_vocab_bos(self._vocabulary)
            marks = (self.decode([token] * (token >= 0)) for token in ends)
            text = Jinja2ChatFormatter(template.decode(), *marks)(messages=prompt).prompt
        else:
            text = "\n".join(message["content"] for message in prompt)
        data, adds_start = text.encode(), isinstance(prompt, str) or not template
        room = (llama.llama_token * (len(data) + 8))()
        count = llama.llama_tokenize(
            self._vocabulary, data, len(data), room, len(room), adds_start, True
        )
        return list(room[:count])

    def decode(self, tokens: list[int]) -> str:
        ids = (llama.llama_token * len(tokens))(*tokens)
        room = ctypes.create_string_buffer(512 * len(tokens) + 1)
        size = llama.llama_detokenize(self._vocabulary, ids, len(ids), room, len(room), False, True)
        return room.raw[:size].decode(errors="replace")

    def is_end(self, token: int) -> bool:
        return bool(llama.llama_vocab_is_eog(self._vocabulary, token))

    def _forget(self) -> None:
        llama.llama_memory_clear(self._memory, False)

    def _length(self, sequence: int) -> int:
        return int(llama.llama_memory_seq_pos_max(self._memory, sequence)) + 1

    def _held(self, sequences: int) -> int:
        return sum(map(self._length, range(sequences)))

    def _append(self, sequences: list[list[int]]) -> list[Any]:
        """The logits after each, which the next call overwrites. All have one length."""
        batch, width, length = self._batch, self._most // len(sequences), len(sequences[0])
        ids, places, owners, owner_counts, are_read = (
            getattr(batch, name) for name in ("token", "pos", "seq_id", "n_seq_id", "logits")
        )
        for start in range(0, length, width):
            at, lasts = 0, []
            for sequence, tokens in enumerate(sequences):
                for place, token in enumerate(
                    tokens[start : start + width], self._length(sequence)
                ):
                    ids[at], places[at], owners[at][0] = token, place, sequence
                    owner_counts[at], are_read[at] = 1, False
                    at += 1
                are_read[at - 1] = start + width >= length
                lasts.append(at - 1)
            batch.n_tokens = at
            succeed(llama.llama_decode(self._context, batch) == 0, "compute a step")
        rows = (llama.llama_get_logits_ith(self._context, at) for at in lasts)
        return [numpy.ctypeslib.as_array(row, (self._size,)) for row in rows]
