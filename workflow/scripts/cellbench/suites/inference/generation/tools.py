"""The untimed programs. Each is the `task` of an assignment, and runs in its engine's Python."""

import itertools
import json
import os
import runpy
import sys
from pathlib import Path

from cellbench.suite import (
    CellFailed,
    Json,
    Reporter,
    digest,
    first_sentence,
    hash_file,
    peak_resident_mib,
)
from cellbench.suites.inference.generation import convert, divergence
from cellbench.suites.inference.generation.engines.interface import engine_class
from cellbench.suites.inference.generation.prompts import read_prompts
from cellbench.suites.inference.samples import Array

PASSAGES_FILE, TEXT_FILE, LOGITS_FILE = "passages.json", "text.json", "logits.f16"
_TEMPLATE_TOKENS = 2048  # room for what a chat template adds


def main(assignment: Json, reporter: Reporter) -> Json:
    os.environ["HF_HUB_OFFLINE"] = "1"  # a config may name code on the hub
    reporter.imports_done()
    try:
        return _TASKS[assignment["task"]](assignment)
    except RuntimeError as error:
        raise CellFailed(first_sentence(str(error))[:500].rstrip(".")) from error


def hash_files(job: Json) -> Json:
    return {"digest": digest([hash_file(Path(file)) for file in job["files"]])}


def describe_folder(job: Json) -> Json:
    import torch  # late, as each task runs in its own engine's environment
    import transformers

    trust = {"trust_remote_code": job["trust_remote_code"]}
    whole = transformers.AutoConfig.from_pretrained(job["path"], **trust)
    with torch.device("meta"):
        weights = transformers.AutoModelForCausalLM.from_config(whole, **trust).num_parameters()
    config = whole.get_text_config()
    layers, width = config.num_hidden_layers, config.hidden_size
    heads = getattr(config, "num_attention_heads", 0)
    cached_heads = getattr(config, "num_key_value_heads", None) or heads
    return {
        "shape": {"tokens": config.vocab_size, "layers": layers, "width": width},
        "context_tokens": getattr(config, "max_position_embeddings", 0),
        "cached_numbers": heads and 2 * layers * width * cached_heads // heads,
        "weights": weights,
    }


def describe_gguf(job: Json) -> Json:
    import llama_cpp as llama

    from cellbench.suites.inference.generation.engines.llama_engine import load

    model = load(job["path"], n_gpu_layers=0, use_extra_bufts=False, check_tensors=True)
    if llama.llama_model_has_encoder(model):
        raise CellFailed("it has an encoder, and only models with a decoder alone are measured")
    layers, width = llama.llama_model_n_layer(model), llama.llama_model_n_embd(model)
    tokens = llama.llama_vocab_n_tokens(llama.llama_model_get_vocab(model))
    heads, cached_heads = llama.llama_model_n_head(model), llama.llama_model_n_head_kv(model)
    return {
        "shape": {"tokens": tokens, "layers": layers, "width": width},
        "context_tokens": llama.llama_model_n_ctx_train(model),
        "cached_numbers": heads and 2 * layers * width * cached_heads // heads,
        "weights": (weights := llama.llama_model_n_params(model)),
        "bits": 8 * llama.llama_model_size(model) / weights,
    }


def write_reference(job: Json) -> Json:
    """The replies to the prompts, their logits, and a text from which timed prompts are cut."""
    folder, (asked, _) = Path(job["folder"]), read_prompts(Path(job["prompts"]), job["most"])
    room = max(len(json.dumps(one)) for one in asked) + _TEMPLATE_TOKENS  # a token has a byte
    room = min(room, job["context_tokens"] or room)
    engine = engine_class(job["module"])(**job["setup"], batch=1, context_tokens=room)
    prompts, passages = [engine.encode(one) for one in asked], []
    if not all(prompts):
        raise CellFailed("its tokenizer gives no tokens; put the tokenizer's files beside it")
    if (longest := max(map(len, prompts))) >= room:
        raise CellFailed(
            f"a prompt in {job['prompts']} has {longest:,} tokens, and its context holds "
            f"{room:,} with the reply; give shorter prompts"
        )
    with (folder / LOGITS_FILE).open("wb") as file:
        for at in range(max(len(prompts), divergence.FEWEST_REPLIES)):
            prompt = prompts[at % len(prompts)]
            count = min(divergence.REPLY_TOKENS, room - len(prompt))
            reply = divergence.write_reply(engine, prompt, count, at, file)
            passages.append({"prompt": prompt, "reply": reply})
    text = [t for one in passages for t in one["prompt"] + one["reply"] if not engine.is_end(t)]
    (folder / PASSAGES_FILE).write_text(json.dumps(passages))
    (folder / TEXT_FILE).write_text(json.dumps(text))
    return {"counts": [len(one["reply"]) for one in passages], "peak_mib": _peak_mib()}


def compare_row(job: Json) -> Json:
    passages = json.loads(Path(job["reference"], PASSAGES_FILE).read_bytes())
    room = max(len(one["prompt"]) + len(one["reply"]) for one in passages)
    engine = engine_class(job["module"])(**job["setup"], batch=1, context_tokens=room)
    logits = Path(job["reference"], LOGITS_FILE)
    vocabulary = logits.stat().st_size // 2 // sum(len(one["reply"]) for one in passages)
    with logits.open("rb") as file:
        found = divergence.compare(engine, passages, vocabulary, file)
    return found | {"peak_mib": _peak_mib()}


def _peak_mib() -> float:
    return peak if isinstance(peak := peak_resident_mib(), float) else 0


def write_expected(job: Json) -> Json:
    """What the timed engine replies, for a saved model's script."""
    engine = engine_class(job["module"])(**job["setup"], batch=1, context_tokens=job["room"])
    reply: list[int] = []

    def choose(logits: Array) -> int:
        reply.append(int(logits.argmax()))
        return reply[-1]

    engine.follow(engine.encode(job["text"]), 4, choose)
    return {"reply": [*itertools.takewhile(lambda token: not engine.is_end(token), reply)]}


def run_saved(job: Json) -> Json:
    sys.dont_write_bytecode, sys.argv = True, ["serve.py"]
    sys.path.insert(0, job["saved"])
    try:
        runpy.run_path(str(Path(job["saved"], "serve.py")), run_name="__main__")
    except SystemExit as end:
        raise CellFailed(str(end)) from None
    return {}


_TASKS = {
    task.__name__: task
    for task in (
        *(hash_files, describe_folder, describe_gguf, write_reference, compare_row),
        *(write_expected, run_saved),
        *(convert.fetch_converter, convert.to_gguf, convert.quantise_gguf, convert.to_ort_genai),
    )
}
