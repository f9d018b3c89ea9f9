"""Generates with Transformers."""

import functools
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig


class Engine:
    def __init__(
        self,
        path: str,
        precision: str,
        device: str,
        threads: int,
        trust_remote_code: bool = False,
        **_: object,
    ) -> None:
        torch.set_num_threads(threads)
        self._model, report = AutoModelForCausalLM.from_pretrained(
            path,
            dtype={"fp32": torch.float32, "bf16": torch.bfloat16}[precision],
            trust_remote_code=trust_remote_code,
            output_loading_info=True,
        )
        if missing := sorted(report["missing_keys"]):
            raise RuntimeError(f"its files lack {len(missing)} weight(s), such as {missing[0]}")
        self._model.to(device)
        self._path, self._trusts = path, trust_remote_code
        ends = self._model.generation_config.eos_token_id
        self._ends = ends if isinstance(ends, list) else [ends]
        self._model.generation_config = GenerationConfig()  # its own may sample, or add penalties

    def generate(
        self, prompts: list[list[int]], count: int, on_tokens: Callable[[list[int]], None]
    ) -> int:
        computed = []

        def count_first_pass(_: object, __: object, inputs: dict[str, Any]) -> None:
            computed.append(inputs["input_ids"].numel())
            hook.remove()

        def put(tokens: torch.Tensor) -> None:
            if computed:  # the prompts come first
                on_tokens(tokens.tolist())

        hook = self._model.register_forward_pre_hook(count_first_pass, with_kwargs=True)
        self._run(prompts, count, streamer=SimpleNamespace(put=put, end=lambda: None))
        return sum(computed)

    def follow(self, prompt: list[int], count: int, choose: Callable[[Any], int]) -> None:
        def force(_: object, logits: torch.Tensor) -> torch.Tensor:
            forced = torch.zeros_like(logits)
            forced[0, choose(logits[0].cpu().numpy())] = 1
            return forced

        self._run([prompt], count, logits_processor=[force])

    def encode(self, prompt: str | list[dict[str, Any]]) -> list[int]:
        if isinstance(prompt, str):
            return list(self._tokenizer.encode(prompt))
        if not self._tokenizer.chat_template:
            return self.encode("\n".join(message["content"] for message in prompt))
        options = {"add_generation_prompt": True, "return_dict": False}
        return list(self._tokenizer.apply_chat_template(prompt, **options))

    def decode(self, tokens: list[int]) -> str:
        return str(self._tokenizer.decode(tokens))

    def is_end(self, token: int) -> bool:
        return token in self._ends

    @functools.cached_property
    def _tokenizer(self) -> Any:
        return AutoTokenizer.from_pretrained(self._path, trust_remote_code=self._trusts)

    @torch.inference_mode()
    def _run(self, prompts: list[list[int]], count: int, **options: object) -> None:
        ids = torch.tensor(prompts, device=self._model.device)
        mask = torch.ones_like(ids)
        self._model.generate(
            ids, attention_mask=mask, max_new_tokens=count, use_cache=True, **options
        )
