"""The real engines, on a tiny model."""

import itertools
from unittest.mock import Mock

import pytest

from cellbench.suites.inference.generation import convert
from cellbench.suites.inference.generation.engines.interface import engine_class
from cellbench.suites.inference.generation.measure import Client, Request, count_tokens, summarise
from support.language_models import save_folder, save_gguf

pytestmark = pytest.mark.heavy

SETUP = {"precision": "fp32", "device": "cpu", "threads": 1, "context_tokens": 64}
PROMPTS = [[*range(300, 320)], [5, 2, *range(400, 418)]]
SIZES = {"batch": 1, "prompt_tokens": 20, "new_tokens": 12}


def greedy(folder, prompt, count):
    """With no cache, and no engine of ours."""
    import torch
    from transformers import AutoModelForCausalLM

    model, tokens = AutoModelForCausalLM.from_pretrained(folder), [*prompt]
    for _ in range(count):
        tokens.append(int(model(torch.tensor([tokens])).logits[0, -1].argmax()))
    return tokens[len(prompt) :]


def load(module, tmp_path, end_token, batch):
    folder = save_folder(tmp_path / "ending", eos_token_id=end_token)
    if module == "llama_engine":
        folder = save_gguf("m.gguf", end_token=end_token)
    elif module == "ort_engine":
        job = {"name": "m", "files": [*(tmp_path / "ending").iterdir()], "precision": "fp32"}
        job |= {"folder": str(tmp_path / "ort"), "trust_remote_code": False}
        folder = convert.to_ort_genai(job)["served"]
    return engine_class(module)(path=folder, batch=batch, **SETUP)


@pytest.mark.parametrize("module", ["transformers_engine", "llama_engine", "ort_engine"])
def test_an_engine_generates_the_likeliest_tokens_of_each_sequence_past_an_end(module, tmp_path):
    expected = [greedy(folder, one, 12) for folder in [save_folder()] for one in PROMPTS]
    end = next(token for token in expected[0][4:] if token not in expected[1] + expected[0][:4])
    engine, before_end = load(module, tmp_path, end, batch=2), expected[0].index(end)
    for _ in range(2):
        steps = []
        assert engine.generate(PROMPTS, 12, steps.append) == 40
        first, second = map(list, zip(*steps, strict=True))
        assert (first[:before_end], second) == (expected[0][:before_end], expected[1])
        assert len(set(first[before_end:])) > 2  # it is not padding
    followed = []
    engine.follow(PROMPTS[1], 12, lambda x: followed.append(x.argmax()) or int(followed[-1]))
    assert followed == expected[1] and engine.is_end(end)
    assert "Q: Why?" in engine.decode(engine.encode([{"role": "user", "content": "Why?"}]))


def requests_of(engine, count=3):
    client = Client(engine, [300, 300, 301, 302, 300], SIZES, Mock())
    for _ in range(count):
        client.make_ready()
        client.step()
    return client.requests


def test_an_engine_that_stops_at_its_end_token_fails_the_gate():
    engine = engine_class("transformers_engine")(path=save_folder(), batch=1, **SETUP)
    requests = requests_of(engine)
    assert count_tokens(requests, SIZES)["passed"]
    third = greedy("tiny", requests[0].prompts[0], 3)[-1]
    engine._model.generation_config.eos_token_id = third
    gate = count_tokens(requests_of(engine), SIZES)
    assert gate == {"passed": False, "detail": "it gave 3 of 12 tokens, in 3 steps"}


def test_no_prompt_begins_as_the_last_did_and_one_that_is_kept_fails_the_gate(tmp_path):
    engine = load("llama_engine", tmp_path, 2, batch=1)
    firsts = [one.prompts[0][0] for one in requests_of(engine, 8)]
    assert all(one != other for one, other in itertools.pairwise(firsts))

    def from_a_kept_prefix(prompts, count, on_tokens, generate=engine.generate):
        engine.follow(prompts[0][:15], 1, lambda _: 0)
        with pytest.MonkeyPatch.context() as patcher:
            patcher.setattr(engine, "_forget", lambda: None)
            return generate([prompts[0][15:]], count, on_tokens)

    engine.generate = from_a_kept_prefix
    gate = count_tokens(requests_of(engine), SIZES)
    assert gate == {"passed": False, "detail": "it computed 5 of a request's 20 prompt tokens"}


def test_the_rate_is_that_after_the_first_token():
    requests = [Request([], 0, [2] * 21, [first, *[0.01] * 19, 0.03]) for first in (1, 2, 9)]
    metrics, samples = summarise(requests, batch=2)
    assert metrics == pytest.approx(
        {
            "first_token_time": 2000,
            "token_time": 11,
            "throughput": 2 / 0.011,
            "token_time_p95": 11,
        }
    )
    assert samples["sample_count"] == 126
